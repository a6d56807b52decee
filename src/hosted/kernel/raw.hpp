#pragma once

#include <sys/syscall.h>

#include <cstdint>
#include <type_traits>

// The only instructions of a process whose system calls always reach Linux.
extern "C" {
long verbena_system_call(long number, long, long, long, long, long, long);
void verbena_signal_return();
/// The child starts in `start`, on `stack`.
long verbena_clone(long flags, void* stack, long parent_id, long child_id, long tls, void (*start)());
/// Loads every register from a signal's frame.
[[noreturn]] void verbena_resume(void* context);
extern const char verbena_raw_begin[];
extern const char verbena_raw_end[];
}

namespace verbena::hosted::kernel {

template <typename T>
long to_word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

/// A real system call. A failure is a negative errno, here and in all of this folder.
template <typename... Args>
long real(long number, Args... arguments) {
  const long words[6] = {to_word(arguments)...};
  return verbena_system_call(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/// Zeroed memory. Ends the process if there is none.
void* map_memory(size_t bytes);

}  // namespace verbena::hosted::kernel
