#pragma once

#include <cstdint>

#include "core/engine/queue_pair.hpp"
#include "core/engine/recovery/round_trip.hpp"
#include "core/engine/reliable/retries.hpp"

namespace verbena::engine::stateless {

/// Times the wait for an answer. It asks for a probe after about a round trip, and then ever more slowly.
/// The queue pair's time-out and retry count apply while it has a send outstanding. Without one nothing can
/// fail, so it falls asleep instead, until it is roused.
class Silence {
 public:
  Silence(QueuePair& queue_pair, Duration guess) : round_trip(guess), queue_pair_(queue_pair) {}

  RoundTrip round_trip;

  /// Something was sent, or the peer was heard from. Changes nothing if the wait has begun.
  void begin(Time now);
  /// The backoff lasts until there is a new measure, since a wait that is too short never gives one.
  void note_arrived(uint64_t end, Time now) {
    if (round_trip.note_arrived(end, now)) backoff_ = 0;
  }
  /// The peer made progress. The wait starts over if more is outstanding.
  void end(bool outstanding, Time now);
  Time deadline() const { return std::min(probe_at_, timeout_at_); }
  /// Whether to send again. When the retries are spent, it fails the queue pair and gives false.
  bool handle_timer(Time now);

 private:
  void schedule_probe(Time now);
  void schedule_timeout(Time now);

  QueuePair& queue_pair_;
  Retries retries_;
  uint8_t backoff_ = 0;
  uint8_t probes_ = 0;
  Time probe_at_ = kNever;
  Time timeout_at_ = kNever;
};

}  // namespace verbena::engine::stateless
