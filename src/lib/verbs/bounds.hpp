#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/time.hpp"
#include "os/clock.hpp"

// Sums of a program's own numbers, which may be large enough to overflow.
namespace verbena::lib {

/// kNever if the sum would overflow.
inline Time deadline_after(Duration timeout, Time now = os::now()) {
  return timeout < kNever - now ? now + timeout : kNever;
}

/// Whether `bytes` at `offset` end within `size`.
constexpr bool fits(uint64_t offset, uint64_t bytes, uint64_t size) {
  return offset <= size && bytes <= size - offset;
}

/// An empty part lies anywhere.
inline bool lies_within(std::span<const std::byte> part, std::span<const std::byte> whole) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(whole.data());
  return part.empty() || fits(offset, part.size(), whole.size());
}

}  // namespace verbena::lib
