#include "sim/host/paths.hpp"

#include <algorithm>

#include "sim/fabric/path_times.hpp"

namespace verbena::sim {

void Paths::open(wire::Qpn local, const wire::Path& path, uint16_t destination_port, uint32_t peer_features) {
  entry(local) = {.destination_port = destination_port};
  entry(local).route = std::make_unique<engine::Route>(find_route(local, path, peer_features));
}

Paths::Entry& Paths::entry(wire::Qpn local) {
  if (raw(local) >= entries_.size()) entries_.resize(raw(local) + 1);
  return entries_[raw(local)];
}

FlowKey Paths::key(wire::Qpn local, const wire::Path& path) {
  return {host_, node_of(path.destination), path.source_port, entry(local).destination_port};
}

const Port& Paths::port_for(const FlowKey& key) {
  const PortId port = network_.routes().next_port(host_, key);
  return network_.port(port != kNoPort ? port : network_.routes().ports_of(host_)[0]);
}

Port& Paths::exit_for(const wire::Packet& packet, Port& home) {
  const FlowKey flow = key(packet.source_qp, packet.path);
  const std::span<const Hop> hops = network_.routes().next_hops(host_, flow.destination);
  if (hops.empty() || std::ranges::find(hops, home.id, &Hop::port) != hops.end()) return home;
  return network_.port(network_.routes().pick(hops, host_, flow).port);
}

engine::Route Paths::route(wire::Qpn local, const wire::Path& path) {
  const auto& known = entry(local).route;
  return known ? *known : find_route(local, path, 0);
}

engine::Route Paths::find_route(wire::Qpn local, const wire::Path& path, uint32_t peer_features) {
  if (network_.routes().ports_of(host_).empty()) return {};
  const FlowKey flow = key(local, path);
  const uint8_t priority = path.traffic_class >> 5;
  const uint32_t ack_tx_queue = kPriorities + network_.scenario().transport.ack_priority.value_or(priority);
  const uint32_t first_tx_queue = port_for(flow).index * kTxQueuesPerPort;
  return {.tx_queue = engine::TxQueueId{first_tx_queue + priority},
          .ack_tx_queue = engine::TxQueueId{first_tx_queue + ack_tx_queue},
          .peer_features = peer_features,
          .round_trip = std::max(path_size(network_, flow).round_trip, Duration(1)),
          .reordering = longest_overtaking(network_, flow)};
}

void Paths::look_up(Frame& frame, const Port& port, Time now) {
  wire::Packet& packet = frame.buffer->packet;
  Entry& known = entry(packet.source_qp);
  const Balancing& balancing = network_.balancing();
  if (balancing.at_host != nullptr && is_bulk_data(packet, network_.scenario().topology)) {
    if (!known.entropy)
      known.entropy = balancing.at_host(network_.scenario().routing, network_.make_policy_random());
    packet.entropy = known.entropy->next(now);
  }
  frame.buffer->destination_port = known.destination_port;
  if (balancing.in_switch != nullptr) return;
  frame.source_route = known.source_route = network_.routes().source_route(port.peer, key_of(*frame.buffer));
  // Only then do all its packets go the same way.
  if (known.route && balancing.at_host == nullptr) known.epoch = network_.routes().epoch();
}

EntropySource* Paths::entropy_of(wire::Qpn local) {
  return raw(local) < entries_.size() ? entries_[raw(local)].entropy.get() : nullptr;
}

void Paths::handle_answer(const wire::Packet& packet, Time now) {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  if (opcode.is_request() || opcode.has(wire::kPayload) ||
      packet.opcode == wire::Opcode::kCongestionNotification)
    return;
  if (EntropySource* source = entropy_of(packet.destination_qp)) {
    source->handle_answer(packet.entropy, packet.congestion_echo || packet.trimmed, now);
  }
}

void Paths::handle_timeout(wire::Qpn local, Time now) {
  if (EntropySource* source = entropy_of(local)) source->handle_timeout(now);
}

}  // namespace verbena::sim
