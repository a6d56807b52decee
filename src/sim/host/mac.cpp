#include "sim/host/mac.hpp"

namespace verbena::sim {

Mac::Mac(NodeId host, Network& network, engine::Nic& nic, Paths& paths, Receiver& receiver)
    : network_(network),
      nic_(nic),
      paths_(paths),
      strict_(only(network.scenario().strict_priorities) - 1),
      pausable_tx_queues_(only(network.scenario().quirks.acks_ignore_pause ? kPriorities : kTxQueuesPerPort) -
                          1),
      first_ack_bytes_(network.scenario().quirks.first_ack_bytes),
      sprays_(network.balancing().at_host != nullptr) {
  if (first_ack_bytes_ <= network.scenario().transport.mtu) first_ack_bytes_ = 0;
  for (const PortId id : network.routes().ports_of(host)) {
    Port& far_end = network.port(opposite(id));
    far_end.receiver = &receiver;
    ports_.push_back(
        {&network.port(id), &network.port(id), &far_end, network.port(id).index * kTxQueuesPerPort});
  }
}

void Mac::handle_route_change() {
  detours_ = ports_.size() > 1;
  for (HostPort& port : ports_) port.detour = port.own;
}

void Mac::send_on_detour(HostPort& port, Port& exit, Frame frame, Picoseconds now) {
  network_.links().transmit(exit, frame, std::max(now, exit.free_at));
  // A connection keeps its transmit queues, so they wait for the port that carries it, and heed that port's
  // pauses.
  port.own->free_at = exit.free_at;
  port.detour = &exit;
}

bool Mac::send(const wire::Packet& packet) {
  room_packets = 0;
  pulled_ = network_.frames().make(packet, pulled_priority_);
  return true;
}

void Mac::skip_early_acknowledgement(wire::Packet& packet) const {
  if (packet.opcode != wire::Opcode::kWriteFirst && packet.opcode != wire::Opcode::kWriteMiddle) return;
  const uint64_t delivered = (packet.psn.value() + uint64_t{1}) * packet.length;
  const uint64_t chunk = network_.scenario().quirks.ack_chunk_bytes;
  if (delivered < first_ack_bytes_ && (chunk == 0 || delivered % chunk != 0)) packet.ack_request = false;
}

}  // namespace verbena::sim
