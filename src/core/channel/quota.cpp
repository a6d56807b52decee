#include "core/channel/quota.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace verbena::channel {
namespace {

constexpr uint32_t kQuotasInSample = 4;
constexpr uint32_t kPauseFactor = 4;
constexpr uint32_t kLongestPause = 64;
/// A doubling is worth its delay from the first gain on, and given up below the second.
constexpr double kGainToGrow = 0.06;
constexpr double kGainToShrink = 0.03;
/// Twice the quota can at most double the rate, so a larger change is a thread that lost its core.
constexpr double kLargestGain = 0.7;
constexpr double kSmoothing = 0.25;

}  // namespace

void Quota::handle_completion(uint32_t posted_bytes, uint64_t incomplete, bool waiting, Time now) {
  if (settings_.quota_bytes != 0) return;
  // Completions that are polled together make one interval.
  if (now != last_completion_) {
    if (sample_bytes_ >= uint64_t{kQuotasInSample} * bytes()) {
      handle_rate(static_cast<double>(sample_bytes_) / static_cast<double>(sample_time_.count()));
      sample_bytes_ = waited_bytes_ = 0;
      sample_time_ = {};
    }
    counting_ = busy_ && bytes_to_skip_ <= 0;
    if (counting_) sample_time_ += now - last_completion_;
    last_completion_ = now;
  }
  busy_ = waiting || incomplete >= bytes() / 4;
  if (counting_) sample_bytes_ += posted_bytes;
  if (counting_ && waiting) waited_bytes_ += posted_bytes;
  if (bytes_to_skip_ > 0) bytes_to_skip_ -= posted_bytes;
}

void Quota::handle_rate(double rate) {
  if (tried_ == level_) {
    rate_ = rate;
    // There is more to send than before, so the earlier trials say nothing of a larger quota.
    if (waited_bytes_ == sample_bytes_ && std::exchange(was_ample_, false)) {
      upward_ = true;
      samples_to_probe_ = 1;
    }
    was_ample_ |= waited_bytes_ == 0;
    if (--samples_to_probe_ == 0) start_probe();
    return;
  }
  const double seen =
      std::clamp(std::log(upward_ ? rate / rate_ : rate_ / rate), -kLargestGain, kLargestGain);
  std::optional<double>& gain = gains_[std::min(level_, tried_)];
  gain = gain ? std::lerp(*gain, seen, kSmoothing) : seen;
  const auto favours_move = [this](double value) {
    return upward_ ? value > kGainToGrow : value < kGainToShrink;
  };
  if (favours_move(*gain)) {
    level_ = tried_;
    rate_ = rate;
    pause_ = 1;
    if (level_ != 0 && level_ != kLevels - 1) return start_probe();
  }
  pause_ = favours_move(seen) ? std::max(pause_ / kPauseFactor, 1U)
                              : std::min(pause_ * kPauseFactor, kLongestPause);
  samples_to_probe_ = pause_;
  upward_ = !upward_;
  try_level(level_);
}

void Quota::start_probe() {
  if (waited_bytes_ == 0) upward_ = false;  // More cannot be faster.
  if (level_ == (upward_ ? kLevels - 1 : 0)) upward_ = !upward_;
  try_level(upward_ ? level_ + 1 : level_ - 1);
}

/// What is under way was posted under the old quota, so it tells nothing of the new one.
void Quota::try_level(uint32_t level) {
  bytes_to_skip_ = int64_t{kLeast} << std::max(level, tried_);
  tried_ = level;
}

}  // namespace verbena::channel
