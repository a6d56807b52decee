#pragma once

#include <chrono>

namespace verbena {

using Duration = std::chrono::nanoseconds;

/// The driver's clock: monotonic when live, virtual when simulated. It has no now(), because time is
/// always passed in.
struct DriverClock {
  using duration = Duration;
};
using Time = std::chrono::time_point<DriverClock, Duration>;

inline constexpr Time kNever = Time::max();

}  // namespace verbena
