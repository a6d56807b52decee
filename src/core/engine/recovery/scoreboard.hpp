#pragma once

#include <cstdint>
#include <map>
#include <memory_resource>

#include "core/base/ring.hpp"
#include "core/engine/recovery/bitmap.hpp"
#include "core/engine/recovery/round_trip.hpp"

namespace verbena::engine {

/// Which of a sender's packets have arrived, and which to resend.
///
/// All before edge() have arrived, except the holes. A packet that a later one has overtaken is late. If it
/// stays so for longer than reordering explains, it is lost, and enters MELO's bitmap of packets to resend. A
/// resend can be overtaken in its turn, so each loss takes about a round trip to repair (as in RFC 8985).
///
///   overtaken        too long        due()
///   --------> late ---------> lost -------> resent --.
///              ^-------------------------------------' overtaken
class Scoreboard {
 public:
  struct Policy {
    /// False: a late packet is lost at once, and a resend is never late. So MELO and IRN were published.
    bool patient = true;
    Duration reordering{0};  ///< What is known of the path.
  };

  Scoreboard(BlockPool& pool, std::pmr::memory_resource* memory, const RoundTrip& round_trip, Policy policy)
      : round_trip_(round_trip), policy_(policy), open_(memory), to_resend_(pool) {}

  /// Forgets all from `first` on: they are going to be sent anyway.
  void reset(uint64_t first);

  uint64_t edge() const { return edge_; }
  /// Also those past the edge.
  bool has_holes() const { return !open_.empty(); }
  uint64_t holes() const { return open_.size() - open_past_edge_; }
  /// How many packets wait to be resent.
  uint64_t lost() const { return lost_; }
  bool has_arrived(uint64_t packet) const { return packet < edge_ && !open_.contains(packet); }
  /// The newest packet that has not arrived, of those before `end`; or else the last of them.
  uint64_t newest_missing(uint64_t end) const {
    return edge_ < end || open_.empty() ? end - 1 : open_.rbegin()->first;
  }

  void note_complete(uint64_t end, Time now) {
    if (open_.empty()) [[likely]] {
      edge_ = std::max(edge_, end);
    } else {
      note_arrived({0, end}, now);
    }
  }
  void note_arrived(Span span, Time now);
  /// These were overtaken, whatever was known of them.
  void note_late(Span span, Time now);
  /// The reports say nothing of these, so a resend among them cannot be judged.
  void set_unreported(Span span) { unreported_ = span; }
  /// The peer got this packet twice.
  void note_duplicate(uint64_t packet);

  // These three are false if the pool is short: the sender must go back.
  bool mark_lost(Span span);
  bool mark_holes_lost();
  /// Takes the packets that have been late for too long as lost.
  bool expire(Time now) { return open_.empty() || expire_late(now); }
  Time deadline() const { return late_.empty() || open_.empty() ? kNever : late_.front().at + tolerance(); }

  /// The first packets to resend, at most `most`.
  Span due(uint64_t most);
  /// `highest` is the first packet that has never been sent.
  void note_resent(Span span, uint64_t highest, Time now);

 private:
  enum class State : uint8_t { kLate, kLost, kResent };

  struct Record {
    State state = State::kLate;
    uint64_t resend = 0;  ///< The number of its last resend, from 1.
    Time at{};            ///< When it became late, or was resent.
  };
  using Records = std::pmr::map<uint64_t, Record>;

  /// It is stale once its packet has arrived or been resent again.
  struct Watch {
    uint64_t packet = 0;
    uint64_t resend = 0;
    uint64_t highest = 0;  ///< At a resend.
    Time at{};
  };

  /// For how long a packet may be late.
  Duration tolerance() const;
  Record& open(uint64_t packet);
  Record* find(const Watch& watch, State state);
  void close(Records::iterator record, Time now);
  void watch_resend(uint64_t packet, Record& record, uint64_t highest, Time now);
  bool expire_late(Time now);

  const RoundTrip& round_trip_;
  const Policy policy_;
  uint64_t edge_ = 0;
  Records open_;  ///< The holes, and the packets past the edge that were trimmed or probed.
  uint64_t open_past_edge_ = 0;
  uint64_t lost_ = 0;
  Bitmap to_resend_;
  Ring<Watch> late_;
  Ring<Watch> resent_;
  uint64_t newest_arrived_resend_ = 0;
  Span unreported_;
  Duration seen_reordering_{0};
  Span repaired_;  ///< Around the packets that were resent for being late, since the tolerance last grew.
};

}  // namespace verbena::engine
