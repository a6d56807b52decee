#include "support/network.hpp"

namespace verbena::support {

Node& Network::add_node(const engine::NicConfig& config) {
  const auto address = wire::Address::from_ipv4(0x0a000001 + nodes_.size());
  return *nodes_.emplace_back(std::make_unique<Node>(config, address));
}

bool Network::send(const wire::Packet& packet) { return send_batch({&packet, 1}) != 0; }

size_t Network::send_batch(wire::Batch batch) {
  // A link may run out of room anywhere.
  if (batch.size() > 1) batch = batch.first(1 + random_.below(batch.size()));
  room_packets = 0;
  sender_->packets_sent += wire::packets_in(batch);
  sender_->free_at = now_ + packet_time * wire::packets_in(batch);
  if (batch.size() == 1) {
    launch_parts(batch.front(), sender_->free_at);
    return 1;
  }
  std::vector<wire::Packet> piece;
  for (wire::Packet packet : batch) {
    const bool arrives = spoil(packet);
    if (!arrives || packet.trimmed || filter) launch(std::exchange(piece, {}), sender_->free_at);
    if (arrives) piece.push_back(packet);
    if (packet.trimmed) launch(std::exchange(piece, {}), sender_->free_at);
  }
  launch(piece, sender_->free_at);
  return batch.size();
}

void Network::inject(const wire::Packet& packet) { launch_parts(packet, now_); }

void Network::launch_parts(const wire::Packet& packet, Time departure) {
  // Links cut bursts anywhere, and faults fall on the parts.
  for (uint32_t index = 0; index < packet.count;) {
    const uint32_t count = filter ? 1 : 1 + random_.below(packet.count - index);
    if (wire::Packet part = wire::slice(packet, index, count); spoil(part)) launch({&part, 1}, departure);
    index += count;
  }
}

bool Network::spoil(wire::Packet& packet) {
  if ((filter && !filter(packet)) || random_.chance(faults.loss)) return false;
  packet.congestion_experienced |= faults.mark > 0 && random_.chance(faults.mark);
  const bool has_data = packet.opcode < wire::Opcode::kAtomicWrite && packet.length != 0 && packet.count == 1;
  if (has_data && faults.trim > 0 && random_.chance(faults.trim)) {
    packet.trimmed = true;
    packet.payload = nullptr;
  }
  return true;
}

void Network::launch(wire::Batch batch, Time departure) {
  if (batch.empty()) return;
  Flight flight{{batch.begin(), batch.end()}};
  for (const wire::Packet& packet : batch) {
    if (packet.payload != nullptr)
      flight.bytes.insert(flight.bytes.end(), packet.payload, packet.payload + packet.length);
  }
  const Time due = departure + delay;
  const auto lag = [&] { return Duration(random_.below(faults.reorder_delay.count())); };
  if (random_.chance(faults.duplicate)) flights_.emplace(due + lag(), flight);
  flights_.emplace(random_.chance(faults.reorder) ? due + lag() : due, std::move(flight));
}

void Network::deliver(Flight flight) {
  const std::byte* bytes = flight.bytes.data();
  for (wire::Packet& packet : flight.batch) {
    const bool has_bytes = packet.payload != nullptr && packet.length != 0;
    packet.payload = has_bytes ? std::exchange(bytes, bytes + packet.length) : nullptr;
    if (tap) tap(packet);
  }
  longest_batch = std::max<uint64_t>(longest_batch, flight.batch.size());
  const wire::Address& destination = flight.batch.front().path.destination;
  for (const auto& node : nodes_) {
    if (node->address == destination || destination.is_multicast())
      node->nic.handle_batch(flight.batch, now_);
  }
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
  while (!flights_.empty() && flights_.begin()->first <= now_)
    deliver(std::move(flights_.extract(flights_.begin()).mapped()));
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
