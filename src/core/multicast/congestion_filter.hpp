#pragma once

#include <chrono>
#include <cmath>
#include <span>

#include "core/multicast/leg.hpp"

namespace verbena::multicast {

/// Lets through the congestion signals of the most congested member only. A sender that heard them all would
/// slow down once for each member, and settle far below the rate of the slowest.
class CongestionFilter {
 public:
  /// Counts a signal from `source`, one of `legs`, and says whether the sender should get it.
  bool passes(std::span<Leg> legs, Leg& source, Time now) {
    const double decay = std::exp2(-std::chrono::duration<double>(now - counted_at_) / kHalfLife);
    counted_at_ = now;
    double most = 0;
    for (Leg& leg : legs) most = std::max(most, leg.congestion *= decay);
    source.congestion += 1;
    // The margin keeps members that are marked alike, behind one bottleneck, from all passing.
    if (source.connection.local != leader_ && source.congestion < most + kMargin) return false;
    leader_ = source.connection.local;
    return true;
  }

 private:
  static constexpr Duration kHalfLife = std::chrono::microseconds(100);
  static constexpr double kMargin = 0.5;

  Time counted_at_{};
  wire::Qpn leader_{};
};

}  // namespace verbena::multicast
