#include "support/network.hpp"

namespace verbena::support {

Node& Network::add_node(const engine::NicConfig& config) {
  const auto address = wire::Address::from_ipv4(0x0a000001 + nodes_.size());
  return *nodes_.emplace_back(std::make_unique<Node>(config, address));
}

bool Network::send(const wire::Packet& packet) {
  room_packets = 0;
  sender_->packets_sent += packet.count;
  sender_->free_at = now_ + packet_time * packet.count;
  launch_parts(packet, sender_->free_at);
  return true;
}

void Network::inject(const wire::Packet& packet) { launch_parts(packet, now_); }

void Network::launch_parts(const wire::Packet& packet, Time departure) {
  // Links cut bursts anywhere, and faults fall on the parts.
  for (uint32_t index = 0; index < packet.count;) {
    const uint32_t count = filter ? 1 : 1 + random_.below(packet.count - index);
    launch(wire::slice(packet, index, count), departure);
    index += count;
  }
}

void Network::launch(wire::Packet packet, Time departure) {
  if ((filter && !filter(packet)) || random_.chance(faults.loss)) return;
  packet.congestion_experienced |= faults.mark > 0 && random_.chance(faults.mark);
  const bool has_data = packet.opcode < wire::Opcode::kAtomicWrite && packet.length != 0 && packet.count == 1;
  if (has_data && faults.trim > 0 && random_.chance(faults.trim)) {
    packet.trimmed = true;
    packet.payload = nullptr;
  }
  Flight flight{packet};
  if (packet.payload != nullptr) flight.bytes.assign(packet.payload, packet.payload + packet.length);
  const Time due = departure + delay;
  const auto lag = [&] { return Duration(random_.below(faults.reorder_delay.count())); };
  if (random_.chance(faults.duplicate)) flights_.emplace(due + lag(), flight);
  flights_.emplace(random_.chance(faults.reorder) ? due + lag() : due, std::move(flight));
}

bool Network::step(Time limit) {
  Time next = kNever;
  for (const auto& node : nodes_) {
    sender_ = node.get();
    for (const engine::TxQueueId tx_queue : node->nic.busy_tx_queues()) {
      room_packets = node->free_at <= now_ ? 1 + random_.below(max_burst) : 0;
      node->nic.transmit(tx_queue, *this, now_);
    }
    if (!node->nic.busy_tx_queues().empty()) next = std::min(next, node->free_at);
    next = std::min(next, node->nic.next_deadline());
  }
  if (!flights_.empty()) next = std::min(next, flights_.begin()->first);
  if (next == kNever || next > limit) return false;

  now_ = std::max(now_, next);
  while (!flights_.empty() && flights_.begin()->first <= now_) {
    Flight flight = std::move(flights_.extract(flights_.begin()).mapped());
    flight.packet.payload = flight.bytes.empty() ? nullptr : flight.bytes.data();
    if (tap) tap(flight.packet);
    const wire::Address& destination = flight.packet.path.destination;
    for (const auto& node : nodes_) {
      if (node->address == destination || destination.is_multicast())
        node->nic.handle_packet(flight.packet, now_);
    }
  }
  for (const auto& node : nodes_) node->nic.handle_timers(now_);
  return true;
}

void Network::run_for(Duration duration) {
  const Time end = now_ + duration;
  while (step(end)) {
  }
  now_ = end;
}

}  // namespace verbena::support
