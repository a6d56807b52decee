#pragma once

#include <algorithm>
#include <cstdint>

namespace verbena::sim {

/// How many requests a sender may have unanswered, by DCTCP's rule, which is what hostCC's marks drive.
class ReactiveWindow {
 public:
  uint32_t requests() const { return static_cast<uint32_t>(window_); }

  /// `limited` says that the window, and not the application, holds the sender back.
  void handle_answer(bool marked, bool limited) {
    slow_start_ &= !marked;
    if (limited && !marked) window_ += slow_start_ ? 1 : 1 / window_;
    marks_ += marked ? 1 : 0;
    if (++answers_ < round_) return;
    marked_share_ += kGain * (static_cast<double>(marks_) / answers_ - marked_share_);
    if (marks_ != 0) window_ = std::max(1.0, window_ * (1 - marked_share_ / 2));
    answers_ = marks_ = 0;
    round_ = requests();
  }

 private:
  static constexpr double kGain = 1.0 / 16;

  double window_ = 10;
  double marked_share_ = 1;
  bool slow_start_ = true;
  uint32_t round_ = 10;
  uint32_t answers_ = 0;
  uint32_t marks_ = 0;
};

}  // namespace verbena::sim
