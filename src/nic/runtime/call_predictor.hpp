#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/base/time.hpp"

namespace verbena::nic::runtime {

/// Learns whether the program, after some kind of call, calls again at once. Only then may work wait for that
/// next call. Each time that trust was wrong, it takes twice as long to earn.
class CallPredictor {
 public:
  constexpr CallPredictor(Duration at_once, uint32_t least_streak, uint32_t most_streak)
      : at_once_(at_once), least_(least_streak), most_(most_streak), needed_(least_streak) {}

  bool trusted() const { return streak_ >= needed_; }
  /// Such a call is returning.
  void note_leaving(Time now) { left_at_ = now; }
  /// The last such call left nothing waiting, so the next may come when it likes.
  void excuse() { left_at_ = kNever; }

  /// With `calls` above 1, the others came since it left, and were not timed.
  void note_call(Time now, uint32_t calls = 1) {
    if (left_at_ == kNever) return;
    const Duration away = now - std::exchange(left_at_, kNever);
    if (away <= at_once_ * calls) {
      streak_ = std::min(streak_ + calls, 2 * most_);
      if (streak_ == 2 * most_) needed_ = least_;
    } else if (away <= kHiccup + at_once_ * (calls - 1)) {
      streak_ -= std::min(streak_, kHiccupCost * calls);
    } else {
      if (trusted()) needed_ = std::min(2 * needed_, most_);
      streak_ = 0;
    }
  }

 private:
  /// An interrupt or a cold cache takes this long. It counts against the program only if it is frequent.
  static constexpr Duration kHiccup = std::chrono::microseconds(20);
  static constexpr uint32_t kHiccupCost = 8;

  Duration at_once_;
  uint32_t least_;
  uint32_t most_;
  uint32_t needed_;
  uint32_t streak_ = 0;
  Time left_at_ = kNever;
};

}  // namespace verbena::nic::runtime
