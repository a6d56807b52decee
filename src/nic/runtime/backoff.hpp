#pragma once

#include "core/base/time.hpp"
#include "nic/runtime/biased_lock.hpp"

namespace verbena::nic::runtime {

/// When and how a thread that finds nothing to do gives up its core, which whoever it waits for may need.
///
/// Among pollers a yield is best: each hands the core back within microseconds. A compiler keeps it for
/// milliseconds, so once a yield has met such a neighbour, short naps take its place for a while.
class Backoff {
 public:
  /// For how long to look for work before give_way().
  Duration patience(Time now) const { return naps(now) ? kSpinBeforeNap : spin_before_yield_; }
  bool naps(Time now) const { return now < nap_until_; }
  /// Releases `lock` meanwhile.
  void give_way(BiasedLock& lock, Time now);

 private:
  static constexpr Duration kSpinBeforeNap = std::chrono::microseconds(100);

  Duration spin_before_yield_ = std::chrono::microseconds(20);
  Time nap_until_;
};

}  // namespace verbena::nic::runtime
