#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "core/engine/nic.hpp"
#include "hosted/device/records.hpp"

namespace verbena::hosted::device {

/// The host's ports as one process sees them during its turn. It knows what will arrive, and works out when
/// each of its packets can leave, as sim::Mac and sim::Stalls do for a host's own NIC.
class Ports final : private engine::PacketSink {
 public:
  Ports(const DeviceSettings& settings, engine::Nic& nic);

  void begin_turn();
  Picoseconds next_step() const;
  /// The next packet that the NIC can look at now. It lasts until the next call.
  std::optional<wire::Packet> take_arrival();
  /// After the NIC has handled it. Returns when its effects can show.
  Picoseconds finish_arrival();
  /// Pulls a packet for each port that is free.
  void transmit();
  /// Sends a packet that is not the engine's.
  void send_on(engine::TxQueueId tx_queue, const wire::Packet& packet);
  void report_timeout(wire::Qpn queue_pair);

  /// What the NIC is doing has to wait for a context until then.
  void stall_until(Picoseconds time) { ready_ = std::max(ready_, time); }
  /// While they are down, every packet in or out is lost.
  void set_up(bool up) { up_ = up; }
  bool has_packets() const;

 private:
  struct Port : PortState {
    uint32_t first_tx_queue = 0;
    uint8_t last_data = 0;
    uint8_t last_ack = 0;
    /// For each packet that waits for its context: until when, and its time on the link.
    std::multimap<Picoseconds, Picoseconds> held;
  };

  bool send(const wire::Packet& packet) override;
  uint32_t ready_tx_queues(const Port& port) const;
  void transmit(Port& port);
  Picoseconds receiver_free_at() const { return receptions_.size() < limit_ ? 0 : *receptions_.begin(); }

  engine::Nic& nic_;
  const sim::FrameSizes sizes_;
  const sim::PrioritySet strict_;
  const uint32_t pausable_tx_queues_;
  const uint32_t limit_;
  std::vector<Port> ports_;
  bool up_ = true;

  Picoseconds ready_ = 0;
  uint32_t tx_queue_ = 0;                  ///< That is being pulled.
  std::multiset<Picoseconds> receptions_;  ///< Until when arrivals wait for their contexts.
  std::deque<KeptPacket> kept_;
  std::optional<KeptPacket> taken_;
};

}  // namespace verbena::hosted::device
