#pragma once

#include <cstdint>

namespace verbena::hosted::kernel {

/// Wakes up to `most` threads of this process, which the seed picks. Returns how many.
long wake_futex(const void* address, int most, uint32_t bits = UINT32_MAX);

}  // namespace verbena::hosted::kernel
