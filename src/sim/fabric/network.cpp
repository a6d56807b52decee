#include "sim/fabric/network.hpp"

#include <algorithm>

#include "sim/fabric/path_times.hpp"

namespace verbena::sim {
namespace {

enum RandomStream : uint64_t { kMarking = 1, kLoss, kPolicies };

/// The most that one queue may hold, besides what the shared buffer allows it.
std::optional<uint64_t> queue_limit(Network& network) {
  const Scenario& scenario = network.scenario();
  if (scenario.switches.pfc) return std::nullopt;
  if (scenario.switches.queue_bytes || !scenario.switches.trim) return scenario.switches.queue_bytes;
  const uint64_t frame = network.sizes().largest();
  return (largest_path_size(network).bandwidth_delay_bytes / frame + 1) * frame;
}

}  // namespace

Network::Network(const Scenario& scenario, EventQueue& events)
    : scenario_(scenario),
      scheduler_(events),
      frames_(scenario),
      links_(scenario, frames_, scheduler_, Random(scenario.seed, kLoss)),
      routes_(scenario, links_.ports()),
      best_paths_(scenario, links_.ports(), routes_),
      balancing_(*find_balancing(scenario.routing.balance)),
      buffer_plan_(scenario, links_.ports(), routes_, frames_.sizes(), queue_limit(*this)),
      marking_random_(scenario.seed, kMarking),
      policy_seeds_(scenario.seed, kPolicies),
      switches_(scenario.topology.nodes.size()) {
  if (scenario.queue_monitor) queue_sampler_.emplace(*scenario.queue_monitor, scenario.topology, ports());
  for (NodeId node = 0; node < switches_.size(); ++node) {
    if (!scenario.topology.is_host(node))
      switches_[node] = std::make_unique<Switch>(node, *this, buffer_plan_.divide_buffer(node));
  }
  for (const Change& change : changes_of(scenario)) scheduler_.changes().add(to_picoseconds(change.time));
}

void Network::apply(const Change& change) {
  scheduler_.changes().remove_next();
  if (change.kind == Change::Kind::kRoute) return change_routes(change);
  if (change.kind == Change::Kind::kLink) return change_links(change);
  storms_[change.a] += change.begins ? 1 : -1;
  send_storm_pauses(change.a);
}

void Network::change_links(const Change& change) {
  for (const PortId id : routes_.ports_of(change.a)) {
    if (port(id).peer != change.b) continue;
    for (Port* end : {&port(id), &port(opposite(id))}) {
      links_.set_failed(*end, change.begins, now());
      if (switches_[end->node]) switches_[end->node]->reset(*end);
      end->pausing = 0;
    }
  }
  for (const NodeId node : {change.a, change.b}) {
    if (storms_.contains(node)) send_storm_pauses(node);
  }
}

void Network::send_storm_pauses(NodeId host) {
  const bool pause = storms_[host] != 0;
  for (const PortId id : routes_.ports_of(host)) {
    Port& own = port(id);
    if (!own.up() || (own.pausing != 0) == pause) continue;
    own.pausing = pause ? only(kPriorities) - 1 : 0;
    for (uint8_t priority = 0; priority < kPriorities; ++priority)
      links_.transmit_pause(own, priority, pause, now());
  }
}

void Network::change_routes(const Change& change) {
  routes_.set_failed(change.a, change.b, change.begins);
  for (Port& each : links_.ports()) {
    for (Frame& frame : each.on_link) frame.source_route = {};
    for (Port::Queue& queue : each.queues) {
      for (Frame& frame : queue.frames) frame.source_route = {};
    }
  }
}

void Network::report(Results& results) {
  results.packets = totals();
  results.packets.in_flight = frames_.in_flight();
  links_.report(results);
  const Picoseconds end = to_picoseconds(results.end_time);
  for (NodeId node = 0; node < switches_.size(); ++node) {
    for (const PortId id : routes_.ports_of(node)) {
      const Port& port = ports()[id];
      results.ports.push_back({node, port.index, port.peer, port.rate, port.packets_sent, port.bytes_sent,
                               port.packets_marked, port.packets_dropped, port.peak_queue_bytes,
                               port.pauses_received, to_duration(port.paused_time_until(end))});
      results.packets.marked += port.packets_marked;
    }
  }
  buffer_plan_.report(results);
}

}  // namespace verbena::sim
