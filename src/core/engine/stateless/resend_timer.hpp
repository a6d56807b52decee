#pragma once

#include <cstdint>

#include "core/engine/recovery/probe_timer.hpp"
#include "core/engine/reliable/ack_timer.hpp"

namespace verbena::engine::stateless {

/// A requester's timers, for a stream that may have no request behind it. The queue pair's time-out and retry
/// count apply while it has a send outstanding. Without one nothing can fail, so after some probes the timer
/// falls asleep, until it is started again.
class ResendTimer {
 public:
  enum class Verdict : uint8_t { kWait, kProbe, kTimeout };

  ResendTimer(QueuePair& queue_pair, const Route& route)
      : round_trip(route.round_trip),
        queue_pair_(queue_pair),
        probe_timer_(queue_pair.device.config.recovery, queue_pair.device.tx_queues[route.tx_queue],
                     route.reordering) {}

  RoundTrip round_trip;

  /// Something was sent, or the peer was heard from. Changes nothing if the wait has begun.
  void start(Time now);
  void stop();
  /// The peer has all before `end`. Gives the round trip, if that measured one.
  Duration note_progress(uint64_t end, bool more_in_flight, Time now);
  void note_loss() { probe_timer_.note_loss(); }
  Time deadline(Time now) const { return std::min(probe_timer_.deadline(), ack_timer_.deadline(now)); }
  /// When the retries are spent, it fails the queue pair.
  Verdict handle_timer(Time now);

 private:
  QueuePair& queue_pair_;
  ProbeTimer probe_timer_;
  AckTimer ack_timer_;
  uint8_t idle_probes_ = 0;
};

}  // namespace verbena::engine::stateless
