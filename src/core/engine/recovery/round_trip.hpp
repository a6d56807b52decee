#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::engine {

/// Estimates the round trip from one timed packet at a time, with the smoothing of RFC 6298.
class RoundTrip {
 public:
  explicit RoundTrip(Duration guess) : smoothed_(guess), variation_(guess / 2) {}

  Duration smoothed() const { return smoothed_; }
  /// A silence longer than this is probably a loss.
  Duration patience(Duration least_margin) const {
    return smoothed_ + std::max({4 * variation_, smoothed_ / 4, least_margin, Duration(1)});
  }

  /// The packet before `end` left for the first time, and asks for an answer.
  void note_sent(uint64_t end, Time now) {
    if (timed_end_ != 0) return;
    timed_end_ = end;
    timed_at_ = now;
  }
  /// After a resend, an answer no longer tells which copy it is for.
  void note_resent(uint64_t first, uint64_t end) {
    if (first < timed_end_ && timed_end_ <= end) timed_end_ = 0;
  }
  /// True if that gave a measure.
  bool note_arrived(uint64_t end, Time now) {
    if (timed_end_ == 0 || end < timed_end_) return false;
    timed_end_ = 0;
    const Duration sample = now - timed_at_;
    variation_ = measured_ ? (3 * variation_ + std::chrono::abs(sample - smoothed_)) / 4 : sample / 2;
    smoothed_ = measured_ ? (7 * smoothed_ + sample) / 8 : sample;
    measured_ = true;
    return true;
  }

 private:
  Duration smoothed_;
  Duration variation_;
  uint64_t timed_end_ = 0;
  Time timed_at_;
  bool measured_ = false;
};

}  // namespace verbena::engine
