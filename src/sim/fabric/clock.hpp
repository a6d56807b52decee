#pragma once

#include <chrono>
#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::sim {

/// The fabric's clock. A packet of 64 B takes 1.28 ns at 400 Gb/s, so whole nanoseconds would not do.
using Picoseconds = uint64_t;

inline constexpr Picoseconds kNanosecond = 1000;
inline constexpr Picoseconds kEndOfTime = uint64_t{1} << 63;

constexpr Picoseconds to_picoseconds(Duration duration) {
  const auto nanoseconds = static_cast<uint64_t>(duration.count());
  return nanoseconds < kEndOfTime / kNanosecond ? nanoseconds * kNanosecond : kEndOfTime;
}
constexpr Picoseconds to_picoseconds(Time time) { return to_picoseconds(time.time_since_epoch()); }
constexpr Duration to_duration(Picoseconds time) { return Duration(time / kNanosecond); }
constexpr Time to_time(Picoseconds time) { return Time(to_duration(time)); }

}  // namespace verbena::sim
