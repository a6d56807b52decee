#pragma once

#include <compare>
#include <cstdint>

namespace verbena {

struct Rate {
  uint64_t bits_per_second = 0;

  /// How long `bytes` take at this rate, which must not be zero.
  constexpr double nanoseconds_for(uint64_t bytes) const {
    return static_cast<double>(bytes) * 8e9 / static_cast<double>(bits_per_second);
  }
  constexpr auto operator<=>(const Rate&) const = default;
};

constexpr Rate mbps(uint64_t count) { return {count * 1'000'000}; }
constexpr Rate gbps(uint64_t count) { return {count * 1'000'000'000}; }

}  // namespace verbena
