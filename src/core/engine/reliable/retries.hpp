#pragma once

#include <algorithm>
#include <cstdint>

#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

/// For a peer that is behind: soon at first, so that a dead queue pair fails on time, and seldom for a peer
/// at a breakpoint.
inline Time judge_again_at(Time quiet_since, Time now) {
  using std::chrono::milliseconds;
  return now + std::clamp<Duration>((now - quiet_since) / 16, milliseconds(1), milliseconds(200));
}

/// Counts time-outs and RNR NAKs since the last progress, against a queue pair's limits.
class Retries {
 public:
  void reset() { timeouts_ = refusals_ = 0; }
  uint8_t timeouts() const { return timeouts_; }

  /// Each is false when no retry is left, and explains why.
  bool after_timeout(const QueuePair& queue_pair);
  bool after_rnr(const QueuePair& queue_pair, uint8_t limit);

 private:
  uint8_t timeouts_ = 0;
  uint8_t refusals_ = 0;
};

}  // namespace verbena::engine
