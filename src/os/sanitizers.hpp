#pragma once

#include <cstddef>

// What the host program's sanitizer cannot see by itself, since this code is not instrumented. Each symbol is
// null in a program without that sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __tsan_acquire(void* address);
[[gnu::weak, gnu::visibility("default")]] void __tsan_release(void* address);
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_syscall_pre_impl_close(long descriptor);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreReadsEnd(const char* file, int line);
[[gnu::weak, gnu::visibility("default")]] void* __asan_region_is_poisoned(void* start, size_t bytes);
[[gnu::weak, gnu::visibility("default")]] void __asan_report_error(void* instruction, void* frame,
                                                                   void* stack, void* address, int is_write,
                                                                   size_t bytes);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, cert-dcl37-c, cert-dcl51-cpp)

namespace verbena::os {

inline bool has_thread_sanitizer() { return __tsan_acquire != nullptr; }
inline bool has_address_sanitizer() { return __asan_region_is_poisoned != nullptr; }

/// What a thread did before it released a lock happens before what the next holder does.
inline void announce_acquired(void* lock) {
  if (has_thread_sanitizer()) [[unlikely]] {
    __tsan_acquire(lock);
  }
}
inline void announce_releasing(void* lock) {
  if (has_thread_sanitizer()) [[unlikely]] {
    __tsan_release(lock);
  }
}

/// Or ThreadSanitizer takes the next use of that number, on another thread, for a race.
inline void announce_closing(int descriptor) {
  if (__sanitizer_syscall_pre_impl_close != nullptr) __sanitizer_syscall_pre_impl_close(descriptor);
}

/// While it lives, this thread's reads and writes are a device's. A program learns of those from its peer or
/// from its memory, and ThreadSanitizer takes neither for an order.
class DeviceAccess {
 public:
  DeviceAccess() {
    if (has_thread_sanitizer()) AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  }
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
  ~DeviceAccess() {
    if (has_thread_sanitizer()) AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
  }
};

/// Has AddressSanitizer report an access to memory that is freed or out of bounds.
[[gnu::noinline]] inline void announce_access(const void* start, size_t bytes, bool writes) {
  if (!has_address_sanitizer()) return;
  if (void* bad = __asan_region_is_poisoned(const_cast<void*>(start), bytes)) {
    __asan_report_error(__builtin_return_address(0), __builtin_frame_address(0), &start, bad, writes, bytes);
  }
}

bool has_valgrind();
/// Has Valgrind take the bytes as initialised.
void announce_defined(const void* start, size_t bytes);

}  // namespace verbena::os
