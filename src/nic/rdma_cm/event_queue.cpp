#include "nic/rdma_cm/event_queue.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace verbena::nic::rdma_cm {

void EventQueue::push(const QueuedEvent& event) {
  events_.push_back(event);
  const char token = 0;
  // Any thread that drives the NIC may get here, and libc's send() would let it be cancelled.
  if (syscall(SYS_sendto, our_end_.get(), &token, 1L, MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0) == 1)
    ++tokens_;
}

std::optional<QueuedEvent> EventQueue::pop() {
  if (events_.empty()) return std::nullopt;
  const QueuedEvent event = events_.front();
  events_.pop_front();
  take_back_tokens();
  return event;
}

std::vector<QueuedEvent> EventQueue::extract(const std::function<bool(const QueuedEvent&)>& matches) {
  const auto first = std::stable_partition(events_.begin(), events_.end(), std::not_fn(matches));
  std::vector<QueuedEvent> taken(first, events_.end());
  events_.erase(first, events_.end());
  take_back_tokens();
  return taken;
}

Result<> EventQueue::wait() const {
  char token = 0;
  const ssize_t peeked = ::recv(programs_end_.get(), &token, 1, MSG_PEEK);
  if (peeked > 0) return {};
  return Failure(Error{.code = peeked == 0 ? ENODEV : errno});
}

bool EventQueue::may_block() const { return (fcntl(programs_end_.get(), F_GETFL) & O_NONBLOCK) == 0; }

void EventQueue::take_back_tokens() {
  for (char token = 0; tokens_ > events_.size(); --tokens_)
    ::recv(programs_end_.get(), &token, 1, MSG_DONTWAIT);
}

}  // namespace verbena::nic::rdma_cm
