#pragma once

#include <algorithm>

#include "core/cm/config.hpp"

namespace verbena::cm {

/// When to repeat a message that has had no answer, and when to give up.
class ResendTimer {
 public:
  ResendTimer(const ManagerConfig& config, Time now)
      : interval_(config.first_resend),
        longest_interval_(config.longest_resend),
        deadline_(now + interval_),
        give_up_at_(now + config.give_up_after) {}

  Time deadline() const { return deadline_; }
  bool has_given_up(Time now) const { return now >= give_up_at_; }

  void note_resend(Time now) {
    interval_ = std::min(2 * interval_, longest_interval_);
    deadline_ = std::min(now + interval_, give_up_at_);
  }
  /// The peer has asked for time, which it may do once. Resends go on, since nothing else repairs a lost REJ.
  void extend(Time until) {
    if (!extended_) give_up_at_ = std::max(give_up_at_, until);
    extended_ = true;
  }

 private:
  Duration interval_;
  Duration longest_interval_;
  Time deadline_;
  Time give_up_at_;
  bool extended_ = false;
};

}  // namespace verbena::cm
