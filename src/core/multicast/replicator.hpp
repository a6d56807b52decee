#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/base/counters.hpp"
#include "core/multicast/congestion_filter.hpp"
#include "core/multicast/leg.hpp"
#include "core/multicast/merger.hpp"

namespace verbena::multicast {

struct Counters {
  uint64_t packets_copied = 0;
  uint64_t resends_copied = 0;
  uint64_t resends_withheld = 0;  ///< Copies saved, because the member had the packet.
  uint64_t requests_refused = 0;
  uint64_t packets_ignored = 0;
};

inline constexpr std::array<CounterField<Counters>, 5> kCounterFields{
    {{"packets_copied", &Counters::packets_copied},
     {"resends_copied", &Counters::resends_copied},
     {"resends_withheld", &Counters::resends_withheld},
     {"requests_refused", &Counters::requests_refused},
     {"packets_ignored", &Counters::packets_ignored}}};

/// One group in one switch: a responder to the sender, and a requester to each member. A member may be the
/// Replicator of another switch, which makes a tree.
///
/// It keeps no payload and has no timers. A copy follows from the packet alone: the PSN and the virtual
/// address move by a constant for each member, and the rest is replaced. All connections must have one MTU.
class Replicator {
 public:
  /// The sender writes to `region`, whose first byte stands for the first of each member's own.
  Replicator(const QueuePairContext& sender, const Region& region, PacketOutput& output, Counters& counters);

  /// The member gets what the sender writes from now on, so nothing may be outstanding.
  void add_member(const QueuePairContext& member, const Region& region);
  /// Stops copying to the member, and keeps the sender waiting until remove_member().
  void fail_member(wire::Qpn local);
  /// Goes on without the member.
  void remove_member(wire::Qpn local);
  void allow_selective() { merger_.allow_selective(); }

  /// Takes any packet or burst for one of the group's queue-pair numbers.
  void handle_packet(const wire::Packet& packet, Time now);

  /// Null if no member has the number.
  Leg* find_leg(wire::Qpn local);

 private:
  void measure_regions();
  wire::Syndrome check_request(const wire::Packet& packet) const;
  void handle_request(const wire::Packet& packet, Time now);
  void handle_resend(const wire::Packet& packet, Run run, Time now);
  /// Copies what the member may lack, and says whether there was any.
  bool resend_to(Leg& leg, const wire::Packet& packet, Run run, Time now);
  void copy_to(Leg& leg, wire::Packet copy, Time now);
  void handle_notification(Leg& leg, wire::Packet packet, Time now);
  /// False if it is out of date or cannot be true.
  bool handle_answer(Leg& leg, wire::Packet packet, Time now);

  Region region_;
  uint64_t writable_bytes_;  ///< The shortest of all regions.
  PacketOutput* output_;
  Counters* counters_;
  Merger merger_;
  CongestionFilter congestion_filter_;
  std::vector<Leg> legs_;
  Index newest_;  ///< Just past all that the sender has sent.
  Index cursor_;  ///< Just past what it sent last.
};

}  // namespace verbena::multicast
