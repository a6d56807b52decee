#pragma once

#include "core/engine/queue_pair.hpp"
#include "core/engine/recovery/probe_timer.hpp"
#include "core/engine/recovery/reorder_buffer.hpp"
#include "core/engine/recovery/scoreboard.hpp"
#include "core/engine/reliable/stream.hpp"
#include "core/wire/selective_ack.hpp"

namespace verbena::engine {

/// What a requester adds for selective recovery: it reads answers and silences into a Scoreboard. The
/// responder reports the requests that it holds. Lost responses show as gaps in those that arrive.
///
/// A result of false means that the pool is short, or the responder has dropped what it held: go back.
class SelectiveRequester {
 public:
  SelectiveRequester(QueuePair& queue_pair, const Route& route, const Stream& stream,
                     const RoundTrip& round_trip);

  Scoreboard scoreboard;
  ReorderBuffer early_responses;

  /// The reports count from `expected`.
  bool handle_nak(const wire::SelectiveNak& nak, uint64_t expected, Time now);
  void handle_ack(const wire::SelectiveAck& ack, uint64_t expected, Time now);
  bool handle_trim(uint64_t packet);
  /// The responder has answered `arrived`, so the responses before it that we lack are lost or late.
  void handle_response(Span arrived, Time now);
  /// After each answer. `progress`: it acknowledged more, or told of a trimmed packet. Gives whether the
  /// transport's time-out starts again.
  bool note_answer(bool progress, bool measured, Time now) {
    scoreboard.note_complete(stream_.acknowledged, now);
    const uint64_t arrived = scoreboard.edge() - scoreboard.holes();
    const bool news = std::exchange(arrived_, arrived) < arrived;
    if (news) probe_timer_.note_progress(round_trip_, measured, now);
    progress |= news && mode_ == Recovery::kSelective;
    if (progress) restart_timer(now);
    return progress;
  }
  /// Finds the packets that have been late for too long.
  bool detect_losses(Time now);

  /// Packets up to `end` have left, and ask for an answer. False if deadline() is surely as it was.
  bool expect_answer(uint64_t end, Time now) {
    asked_ = std::max(asked_, end);
    if (asked_at_ == now) return false;
    if (mode_ == Recovery::kSelective || silent_since_ == kNever) restart_timer(now);
    asked_at_ = now;
    return true;
  }
  /// A packet to resend whatever the windows say, if there is one.
  Span take_probe();
  bool has_resends() const { return scoreboard.lost() != 0 || probes_due_ != 0; }

  Time deadline() const { return std::min({scoreboard.deadline(), probe_timer_.deadline(), irn_deadline()}); }
  bool handle_timer(Time now);
  /// The requester went back, and will send everything again.
  void reset();

 private:
  void restart_timer(Time now);
  Time irn_deadline() const;
  /// Of the packets that the responder holds, those that are news to the scoreboard.
  void note_held(Span span, Time now);
  bool probe(Time now);

  QueuePair& queue_pair_;
  const Stream& stream_;
  const RoundTrip& round_trip_;
  const Recovery mode_;
  ProbeTimer probe_timer_;
  Time silent_since_ = kNever;  ///< For IRN's timer.
  Time asked_at_ = kNever;
  uint64_t asked_ = 0;
  uint64_t arrived_ = 0;
  uint64_t responses_seen_ = 0;  ///< Each response before this has arrived or is a hole.
  uint64_t probed_at_ = 0;       ///< `arrived_` at the last probe.
  uint8_t probes_due_ = 0;       ///< 1: the newest missing packet. 2: the oldest before it.
};

}  // namespace verbena::engine
