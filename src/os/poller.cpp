#include "os/poller.hpp"

#include <sys/epoll.h>

#include <array>

#include "os/uncancellable.hpp"

namespace verbena::os {

Result<Poller> Poller::open() {
  auto epoll = adopt(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
  if (!epoll) return failure_of(epoll);
  Poller poller;
  poller.epoll_ = std::move(*epoll);
  return poller;
}

Result<> Poller::add(const Descriptor& member, Watcher& watcher) {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &watcher}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, member.get(), &event) == 0) return {};
  return system_failure("add to an epoll set");
}

void Poller::remove(const Descriptor& member) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, member.get(), nullptr);
}

void Poller::dispatch() {
  std::array<epoll_event, 64> events{};
  const int count = ready_events(epoll_.get(), events);
  for (int i = 0; i < count; ++i) static_cast<Watcher*>(events[i].data.ptr)->handle_input();
}

}  // namespace verbena::os
