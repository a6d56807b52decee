#pragma once

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

// libc's calls that may block are cancellation points, and a thread must not end while it drives the NIC.
namespace verbena::os {

/// While this lives, a cancellation of the thread waits.
class Uncancellable {
 public:
  Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(previous_, nullptr); }

 private:
  int previous_ = PTHREAD_CANCEL_ENABLE;
};

/// epoll_wait() with no wait.
inline int ready_events(int epoll, std::span<epoll_event> events) {
  return static_cast<int>(syscall(SYS_epoll_pwait, epoll, events.data(), events.size(), 0, nullptr, 0));
}

}  // namespace verbena::os
