#pragma once

#include <cstdint>

#include "core/engine/config.hpp"
#include "core/engine/recovery/round_trip.hpp"
#include "core/engine/scheduling/tx_queue.hpp"

namespace verbena::engine {

/// Says when a silence calls for a probe: after a round trip and a margin, and then ever more slowly.
///
/// A silence is a loss or a slow peer, and the transmit queue's margin learns which is usual there. It starts
/// at its largest, falls when packets prove to be lost, and rises when a probe proves needless.
class ProbeTimer {
 public:
  ProbeTimer(const RecoveryConfig& config, TxQueue& tx_queue, Duration reordering)
      : config_(config), margin_(tx_queue.probe_margin), reordering_(reordering) {}

  Time deadline() const { return deadline_; }
  void restart(const RoundTrip& round_trip, Time now) {
    const Duration wait = round_trip.patience(margin()) + reordering_;
    deadline_ = now + (backoff_ == 0 ? wait : backed_off(wait));
  }
  void stop() { deadline_ = kNever; }

  /// The peer has more than it had. Without a measure the backoff lasts: too short a wait never gives one.
  void note_progress(const RoundTrip& round_trip, bool measured, Time now) {
    if (measured) backoff_ = 0;
    if (probed_at_ != kNever) [[unlikely]] {
      judge_probe(round_trip, now);
    }
  }
  void forget_backoff() { backoff_ = 0; }
  void note_loss() {
    margin_ = {};
    backoff_ = 0;
  }
  /// The deadline has passed, and a probe goes out.
  void note_probe(const RoundTrip& round_trip, Time now);

 private:
  Duration margin() const {
    return std::max(std::min(margin_, config_.max_probe_delay), config_.min_probe_delay);
  }
  Duration backed_off(Duration wait) const;
  void judge_probe(const RoundTrip& round_trip, Time now);

  const RecoveryConfig& config_;
  Duration& margin_;
  Duration reordering_;
  Time deadline_ = kNever;
  Time probed_at_ = kNever;
  uint8_t backoff_ = 0;
};

}  // namespace verbena::engine
