#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/multicast/leg.hpp"

namespace verbena::multicast {

/// Speaks to the sender as one responder that has exactly what all members have.
///
/// Every NAK also acknowledges what comes before it. So a member's NAK waits until all others have
/// acknowledged that much, or is replaced by one for an earlier packet.
class Merger {
 public:
  Merger(const QueuePairContext& sender, PacketOutput& output);

  /// Every member has everything before this.
  Index acknowledged() const { return acknowledged_; }
  uint32_t msn() const { return msn_; }
  const QueuePairContext& sender() const { return sender_; }
  /// The sender understands selective NAKs.
  void allow_selective() { selective_ = true; }

  /// Notes a sequence or RNR NAK for the leg's next packet.
  void handle_nak(Leg& leg, wire::Syndrome syndrome) const;
  /// Notes packets that the sender has sent before.
  void handle_resend(Run run);
  /// The sender gets a fatal NAK for this packet as soon as all before it have arrived.
  void refuse(Index index, wire::Syndrome syndrome);
  /// The next acknowledgement carries this signal.
  void echo_congestion() { congestion_echo_ = true; }
  void echo_duplicate() { saw_duplicate_ = true; }

  /// Tells the sender whatever has changed. `newest` is just past all that it has sent. Answers take their
  /// message count and congestion data from `cause`. True if any was sent.
  bool update(std::span<Leg> legs, Index newest, const wire::Packet& cause);
  /// Repeats the last acknowledgement or report, which may have been lost.
  void repeat(const wire::Packet& cause);
  /// Asks the sender to try again later, which costs it none of its retries.
  void hold(const wire::Packet& cause);

 private:
  struct Refusal {
    Index index;
    wire::Syndrome syndrome;
  };

  bool advance(std::span<const Leg> legs, Index newest);
  std::optional<wire::Syndrome> due_nak(std::span<const Leg> legs) const;
  /// Sets `holes_` to what any member lacks, as far as all have reported, and returns how far that is.
  Index gather_holes(std::span<const Leg> legs);
  bool report_holes(std::span<Leg> legs, bool advanced, const wire::Packet& cause);
  void send_nak(std::span<Leg> legs, wire::Syndrome syndrome, const wire::Packet& cause);
  void send_report(std::span<const Run> holes, Index frontier, const wire::Packet& cause);
  void send(wire::Syndrome syndrome, const wire::Packet& cause, const wire::SelectiveNak* report = nullptr);

  QueuePairContext sender_;
  PacketOutput* output_;
  Index acknowledged_;
  uint32_t msn_ = 0;
  bool selective_ = false;
  bool congestion_echo_ = false;
  bool saw_duplicate_ = false;
  bool resend_unanswered_ = false;
  Index asked_ = 0;  ///< The subject of the last NAK, until it is resent.
  std::optional<Refusal> refusal_;

  std::vector<Run> reported_holes_;
  Index reported_frontier_ = 0;
  std::vector<Run> holes_;
  std::vector<Run> unsorted_holes_;
};

}  // namespace verbena::multicast
