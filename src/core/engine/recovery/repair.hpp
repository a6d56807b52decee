#pragma once

#include <array>
#include <cstdint>

#include "core/engine/config.hpp"
#include "core/engine/recovery/bitmap.hpp"
#include "core/engine/recovery/round_trip.hpp"
#include "core/wire/selective_nak.hpp"

namespace verbena::engine {

/// The sending half of MELO: which packets to resend, and when.
///
/// The paper resends a hole at once, and once. Beyond it, a hole first ripens for part of a round trip, in
/// case it is only reordering; and when the oldest packet stays unacknowledged for a little more than a
/// round trip, a probe resends what must have been lost again.
class Repair {
 public:
  Repair(BlockPool& pool, const RecoveryConfig& config, Duration round_trip_guess)
      : missing_(pool), config_(config), round_trip_(round_trip_guess) {}

  /// Learns from a NAK whose holes count from `expected`. Packets from `sent` on are going to be sent anyway.
  /// Like mark(), false if the pool is short: the requester must go back.
  bool handle_nak(const wire::SelectiveNak& nak, uint64_t expected, uint64_t sent, Time now);
  /// Asks for a resend, after the wait for reordering or at once.
  bool mark(Span span, Time now);
  bool mark_now(Span span);
  /// Just past the highest packet that the responder is known to hold.
  uint64_t reported() const { return reported_; }

  bool has_marks() const { return missing_.in_use(); }
  /// The first packets to resend now, at most `most`.
  Span due(uint64_t most);
  void note_sent(uint64_t packet, bool asks_for_answer, bool is_new, Time now);
  void note_resent(Span span, bool is_oldest, Time now);
  /// All before `acknowledged` is complete, and the packet before `arrived` has reached the peer.
  void note_progress(uint64_t acknowledged, uint64_t arrived, bool more_in_flight, Time now);
  /// The requester went back, and will send everything again.
  void reset();

  Time deadline() const { return std::min(probe_at_, ripe_at_); }
  /// True if it is time for a probe.
  bool handle_timer(Time now);
  /// Marks the oldest reported holes whose resends are overdue. False if there is no such hole.
  bool mark_lost_again(uint64_t acknowledged);

 private:
  bool is_paper() const { return config_.mode == Recovery::kMeloPaper; }
  void restart_probe(Time now);
  void start_ripening(Time now);
  void unmark_arrived(const wire::SelectiveNak& nak, uint64_t expected);

  Bitmap missing_;
  const RecoveryConfig& config_;
  RoundTrip round_trip_;
  uint64_t acknowledged_ = 0;
  uint64_t reported_ = 0;

  //  | ripe: may be resent | ripe at ripe_at_ | marked since |
  //                    ripe_end_        ripening_end_     marked_end_
  uint64_t ripe_end_ = 0;
  uint64_t ripening_end_ = 0;
  uint64_t marked_end_ = 0;
  Time ripe_at_ = kNever;
  uint8_t ripening_quarters_ = 1;  ///< Of a round trip. Grows when resends prove needless.

  uint8_t probes_ = 0;  ///< Since the last progress; each doubles the wait.
  Time probe_at_ = kNever;
  uint64_t resent_end_ = 0;
  uint64_t overdue_end_ = 0;  ///< resent_end_ when the wait for the probe began.
  uint64_t oldest_base_ = 0;
  wire::SelectiveNak::Holes oldest_;
};

}  // namespace verbena::engine
