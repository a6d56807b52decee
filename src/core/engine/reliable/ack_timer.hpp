#pragma once

#include "core/engine/queue_pair.hpp"
#include "core/engine/recovery/round_trip.hpp"
#include "core/engine/reliable/retries.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine {

/// A requester's two waits: the transport's time-out, and the pause after an RNR NAK. Its owner sets an alarm
/// for deadline().
class AckTimer {
 public:
  enum class Verdict : uint8_t { kWait, kResend, kGiveUp };

  /// The oldest outstanding packet has just left.
  void start(const QueuePair& queue_pair, Time now, bool backs_off = false) {
    // Twice and then four times as long, which is the most that IBA allows.
    const int doublings = backs_off ? std::min<int>(retries_.timeouts(), 2) : 0;
    sent_at_ = now;
    restart(queue_pair, now, doublings);
  }
  /// The round trip has been measured again.
  void adapt(const QueuePair& queue_pair, const RoundTrip& round_trip) {
    if (!queue_pair.device.config.adaptive_timeout) return;
    stretched_ = std::min(round_trip.patience(round_trip.smoothed()),
                          4 * wire::timeout_duration(queue_pair.attributes.timeout));
  }
  /// An answer came that brings no progress. The peer is still working through what it was sent.
  void note_stale_answer(Time now) { quiet_since_ = now; }
  void stop() { timeout_at_ = kNever; }
  void note_progress(const QueuePair& queue_pair, bool more_in_flight, Time now) {
    retries_.reset();
    more_in_flight ? restart(queue_pair, now, 0) : stop();
  }

  bool pauses(Time now) const { return now < resume_at_; }
  Time deadline(Time now) const { return pauses(now) ? std::min(resume_at_, timeout_at_) : timeout_at_; }

  Verdict handle_rnr_nak(const QueuePair& queue_pair, wire::Syndrome syndrome, Time now);
  Verdict handle_timer(const QueuePair& queue_pair, Time now);

 private:
  void restart(const QueuePair& queue_pair, Time now, int doublings) {
    quiet_since_ = now;
    const Duration least = std::max(queue_pair.device.config.min_timeout, stretched_);
    timeout_at_ = timeout_after(now, queue_pair.attributes.timeout + doublings, least);
  }

  Duration stretched_{0};
  Time sent_at_;
  Time quiet_since_;
  Time timeout_at_ = kNever;
  Time resume_at_ = Time::min();
  Retries retries_;
};

}  // namespace verbena::engine
