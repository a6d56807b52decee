// A host's set-up, and what it does for applications and for the engine.

#include "sim/host/host.hpp"

#include <cstring>

namespace verbena::sim {

Host::Host(NodeId id, HostContext& context)
    : context_(context),
      network_(context.network),
      receiver_{network_.make_alarm(id)},
      id_(id),
      strict_(only(network_.scenario().strict_priorities) - 1),
      pausable_lanes_(only(network_.scenario().quirks.acks_ignore_pause ? kPriorities : kLanesPerPort) - 1),
      first_ack_bytes_(network_.scenario().quirks.first_ack_bytes),
      nic_(context.transport.nic_config(id), *this) {
  if (first_ack_bytes_ <= network_.scenario().transport.mtu) first_ack_bytes_ = 0;
  for (const PortId port : network_.routes().ports_of(id)) {
    Port& far_end = network_.port(opposite(port));
    far_end.receiver = &receiver_;
    shortest_delay_ = std::min(shortest_delay_, far_end.delay);
    outlets_.push_back(
        {&network_.port(port), &far_end, static_cast<uint32_t>(outlets_.size()) * kLanesPerPort});
  }
  const HostSettings& settings = settings_of(network_.scenario(), id);
  if (settings.context_cache != 0) stalls_ = std::make_unique<Stalls>(settings);
}

engine::Nic& Host::nic() {
  if (!serving_) look_for_work();
  return nic_;
}

void Host::look_for_work() {
  due_ = std::min(due_, present());
  receiver_.alarm.set(present());
}

engine::CompletionQueue& Host::make_completion_queue(CompletionHandler handler) {
  engine::CompletionQueue& queue = listeners_.emplace_back(std::move(handler)).queue;
  queue.arm(false);
  return queue;
}

Result<> Host::connect(engine::QueuePair& queue_pair, const Peer& peer) {
  if (outlets_.empty()) return fail("host {} has no link", id_);
  if (peer.node >= network_.scenario().topology.nodes.size() || peer.node == id_) {
    return fail("host {} cannot connect to node {}", id_, peer.node);
  }
  if (peer.priority >= kPriorities) return fail("there is no priority {}", peer.priority);
  const wire::Qpn number = engine::Nic::number(queue_pair);
  const engine::Attributes attributes = context_.transport.attributes(id_, peer);
  way_of(number) = {.destination_port = peer.destination_port};
  way_of(number).route = find_route(number, attributes.path, context_.transport.features(peer));
  return nic().connect(queue_pair, attributes, to_time(present()));
}

void Host::close(engine::QueuePair& queue_pair) {
  const wire::Qpn number = engine::Nic::number(queue_pair);
  nic().destroy_queue_pair(queue_pair, to_time(present()));
  way_of(number) = {};
  if (stalls_) stalls_->cache.forget(number);
}

void Host::watch_writes(std::function<void(const void*, size_t)> watcher) {
  write_watchers_.push_back(std::move(watcher));
}

void Host::handle_route_change() {
  const std::span<const PortId> ports = network_.routes().ports_of(id_);
  for (size_t index = 0; index < ports.size(); ++index) {
    size_t spare = 0;
    while (spare < ports.size() && !network_.port(ports[(index + spare) % ports.size()]).up()) ++spare;
    outlets_[index].carrier = &network_.port(ports[(index + spare) % ports.size()]);
  }
  look_for_work();
}

Host::Way& Host::way_of(wire::Qpn queue_pair) {
  if (raw(queue_pair) >= ways_.size()) ways_.resize(raw(queue_pair) + 1);
  return ways_[raw(queue_pair)];
}

FlowKey Host::flow_key(wire::Qpn local, const wire::Path& path) {
  return {id_, node_of(path.destination), path.source_port, way_of(local).destination_port};
}

void Host::find_itinerary(const Port& port, const wire::Packet& packet) {
  const Itinerary itinerary = network_.routes().itinerary(port.peer, flow_key(packet.source_qp, packet.path));
  Way& way = way_of(packet.source_qp);
  way.itinerary = itinerary;
  // Only a connection's packets all go the same way.
  if (way.route) way.epoch = network_.routes().epoch();
}

void Host::skip_early_acknowledgement(wire::Packet& packet) const {
  if (packet.opcode != wire::Opcode::kWriteFirst && packet.opcode != wire::Opcode::kWriteMiddle) return;
  const uint64_t delivered = (packet.psn.value() + uint64_t{1}) * packet.length;
  const uint64_t chunk = network_.scenario().quirks.ack_chunk_bytes;
  if (delivered < first_ack_bytes_ && (chunk == 0 || delivered % chunk != 0)) packet.ack_request = false;
}

Host::Outlet& Host::outlet_for(const FlowKey& key) {
  const PortId port = network_.routes().next_port(id_, key);
  return outlets_[port != kNoPort ? network_.port(port).index : 0];
}

engine::Route Host::route(wire::Qpn local, const wire::Path& path, wire::Qpn /*remote*/) {
  const std::optional<engine::Route>& known = way_of(local).route;
  return known ? *known : find_route(local, path, 0);
}

engine::Route Host::find_route(wire::Qpn local, const wire::Path& path, uint32_t peer_features) {
  if (outlets_.empty()) return {};
  const FlowKey key = flow_key(local, path);
  const uint8_t priority = path.traffic_class >> 5;
  const uint32_t ack_lane = kPriorities + network_.scenario().transport.ack_priority.value_or(priority);
  const Outlet& outlet = outlet_for(key);
  return {.lane = engine::LaneId{outlet.first_lane + priority},
          .ack_lane = engine::LaneId{outlet.first_lane + ack_lane},
          .peer_features = peer_features,
          .round_trip = std::max(path_size(network_, key).round_trip, Duration(1))};
}

std::unique_ptr<engine::congestion::Controller> Host::make_controller(wire::Qpn local,
                                                                      const wire::Path& path) {
  if (outlets_.empty()) return nullptr;
  const FlowKey key = flow_key(local, path);
  return context_.transport.make_controller(key, outlet_for(key).carrier->rate);
}

bool Host::copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  for (const auto& watcher : write_watchers_) watcher(to, bytes);
  return true;
}

void Host::handle_completion_event(engine::CompletionQueue& queue) {
  notified_.push_back(static_cast<Listener*>(queue.owner()));
}

void Host::handle_state_touch(wire::Qpn queue_pair) { stalls_->touch(queue_pair, present()); }

}  // namespace verbena::sim
