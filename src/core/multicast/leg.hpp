#pragma once

#include <cstdint>

#include "core/base/time.hpp"
#include "core/multicast/scoreboard.hpp"
#include "core/wire/packet.hpp"

namespace verbena::multicast {

/// An RC connection between the switch and a NIC, or the next switch of a tree.
struct QueuePairContext {
  wire::Path path;  ///< From the switch.
  wire::Qpn local{};
  wire::Qpn remote{};
  wire::Psn first_psn;  ///< Of the data, whichever way it flows.
  uint32_t port = 0;    ///< The driver's name for the way out.

  /// Whether the packet comes from the far end. RoCEv2 does not carry the source queue pair.
  bool delivered(const wire::Packet& packet) const {
    return packet.path.source == path.destination &&
           (packet.source_qp == wire::Qpn{} || packet.source_qp == remote);
  }
  /// Addresses a packet to the far end.
  void address(wire::Packet& packet) const {
    const uint8_t traffic_class = packet.path.traffic_class;
    packet.path = path;
    packet.path.traffic_class = traffic_class;
    packet.source_qp = local;
    packet.destination_qp = remote;
  }
};

/// Memory as a WRITE names it.
struct Region {
  uint64_t address = 0;
  uint64_t length = 0;
  wire::Key key{};
};

/// The way to one member, and all that the switch remembers of it.
struct Leg {
  QueuePairContext connection;
  Region region;
  uint32_t psn_shift = 0;  ///< From an Index to the member's PSN.
  uint32_t msn_shift = 0;  ///< From the member's message count to the sender's.
  Scoreboard scoreboard;

  /// A sequence or RNR NAK for scoreboard.next() that the sender has yet to hear of; otherwise kAck.
  wire::Syndrome pending_nak = wire::Syndrome::kAck;
  bool has_sent_nak = false;   ///< About scoreboard.next().
  Index resent_end = 0;        ///< Just past the latest resend.
  Index newest_at_resend = 0;  ///< Packets from here on left after that resend.

  bool failed = false;  ///< It gets nothing more, and nothing more completes until it is removed.
  wire::Syndrome refusal = wire::Syndrome::kAck;  ///< The NAK with which it failed, if it sent one.
  Time unanswered_since = kNever;
  uint32_t unanswered_resends = 0;

  double congestion = 0;  ///< Its recent congestion signals, counted with decay.

  bool has_pending_nak() const { return pending_nak != wire::Syndrome::kAck; }
};

class PacketOutput {
 public:
  /// Must copy what it keeps, and must not call back. It may drop the packet.
  virtual void send(const wire::Packet& packet, uint32_t port) = 0;

 protected:
  ~PacketOutput() = default;
};

}  // namespace verbena::multicast
