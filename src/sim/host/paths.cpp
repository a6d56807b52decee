#include "sim/host/paths.hpp"

#include <algorithm>

#include "sim/fabric/path_times.hpp"

namespace verbena::sim {

void Paths::open(wire::Qpn local, const wire::Path& path, uint16_t destination_port, uint32_t peer_features) {
  entry(local) = {.destination_port = destination_port};
  entry(local).route = find_route(local, path, peer_features);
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

engine::Route Paths::route(wire::Qpn local, const wire::Path& path) {
  const std::optional<engine::Route>& known = entry(local).route;
  return known ? *known : find_route(local, path, 0);
}

engine::Route Paths::find_route(wire::Qpn local, const wire::Path& path, uint32_t peer_features) {
  if (network_.routes().ports_of(host_).empty()) return {};
  const FlowKey flow = key(local, path);
  const uint8_t priority = path.traffic_class >> 5;
  const uint32_t ack_lane = kPriorities + network_.scenario().transport.ack_priority.value_or(priority);
  const uint32_t first_lane = port_for(flow).index * kLanesPerPort;
  return {.lane = engine::LaneId{first_lane + priority},
          .ack_lane = engine::LaneId{first_lane + ack_lane},
          .peer_features = peer_features,
          .round_trip = std::max(path_size(network_, flow).round_trip, Duration(1))};
}

void Paths::find_source_route(const wire::Packet& packet, const Port& port) {
  const SourceRoute found = network_.routes().source_route(port.peer, key(packet.source_qp, packet.path));
  Entry& known = entry(packet.source_qp);
  known.source_route = found;
  // Only a connection's packets all go the same way.
  if (known.route) known.epoch = network_.routes().epoch();
}

}  // namespace verbena::sim
