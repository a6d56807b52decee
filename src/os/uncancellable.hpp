#pragma once

#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>

// libc's calls that may block are cancellation points, and a thread must not end while it drives the NIC.
namespace verbena::os {

/// epoll_wait() with no wait.
inline int ready_events(int epoll, std::span<epoll_event> events) {
  return static_cast<int>(syscall(SYS_epoll_pwait, epoll, events.data(), events.size(), 0, nullptr, 0));
}

}  // namespace verbena::os
