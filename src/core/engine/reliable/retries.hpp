#pragma once

#include <cstdint>

#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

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
