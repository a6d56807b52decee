#pragma once

#include <algorithm>
#include <cstdint>

#include "os/clock.hpp"

namespace verbena::os {

/// CLOCK_MONOTONIC at half the price, for one caller at a time. It never runs backwards.
///
/// Between two readings of the real clock it counts processor ticks. It trusts them for only a moment, which
/// bounds the error on a machine whose ticks are unsteady, or differ from core to core.
class FastClock {
 public:
  Time now() {
    const uint64_t passed = ticks() - anchor_ticks_;
    const Time time =
        passed < trusted_ticks_ ? anchor_ + Duration(passed * tick_length_ >> kScaleBits) : anchor();
    return latest_ = std::max(latest_, time);
  }
  /// What now() last gave.
  Time last_reading() const { return latest_; }

 private:
  static constexpr unsigned kScaleBits = 24;

  static uint64_t ticks() {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
  }
  Time anchor();

  uint64_t anchor_ticks_ = 0;
  uint64_t trusted_ticks_ = 0;
  uint64_t tick_length_ = 0;  ///< In nanoseconds, with kScaleBits after the point.
  Time anchor_;
  Time latest_;
  uint64_t calibration_ticks_ = 0;
  Time calibrated_at_;
};

}  // namespace verbena::os
