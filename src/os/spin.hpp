#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.hpp"

namespace verbena::os {

/// One turn of a loop that waits for another core.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Unlike nanosleep, it is no cancellation point.
inline void nap(Duration duration) {
  const timespec time = to_timespec(duration);
  syscall(SYS_nanosleep, &time, nullptr);
}

inline void prefetch_for_writing(const void* line) {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(line));  // The builtin needs a compiler flag for this instruction.
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace verbena::os
