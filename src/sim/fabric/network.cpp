#include "sim/fabric/network.hpp"

#include <algorithm>

namespace verbena::sim {
namespace {

enum RandomStream : uint64_t { kMarking = 1, kLoss };

}  // namespace

Network::Network(const Scenario& scenario, EventQueue& events)
    : scenario_(scenario),
      scheduler_(events),
      frames_(scenario),
      links_(scenario, frames_, Random(scenario.seed, kLoss)),
      routes_(scenario, links_.ports()),
      buffer_plan_(scenario, links_.ports(), routes_, frames_.sizes()),
      marking_random_(scenario.seed, kMarking),
      switches_(scenario.topology.nodes.size()) {
  if (scenario.queue_monitor) queue_sampler_.emplace(*scenario.queue_monitor, scenario.topology, ports());
  for (NodeId node = 0; node < switches_.size(); ++node) {
    if (!scenario.topology.is_host(node))
      switches_[node] = std::make_unique<Switch>(node, *this, buffer_plan_.divide_buffer(node));
  }
  for (const LinkFailure& failure : scenario.failures) {
    scheduler_.changes().add(to_picoseconds(failure.time));
    if (failure.repair_time) scheduler_.changes().add(to_picoseconds(*failure.repair_time));
  }
}

void Network::set_failed(NodeId a, NodeId b, bool failed) {
  scheduler_.changes().remove_next();
  for (const PortId id : routes_.ports_of(a)) {
    if (port(id).peer != b) continue;
    for (Port* end : {&port(id), &port(opposite(id))}) {
      links_.set_failed(*end, failed, now());
      if (switches_[end->node]) switches_[end->node]->reset(*end);
    }
  }
  recompute_routes();
}

void Network::recompute_routes() {
  routes_.recompute();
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
  links_.report_pauses(results);
  const Picoseconds end = to_picoseconds(results.end_time);
  for (NodeId node = 0; node < switches_.size(); ++node) {
    for (const PortId id : routes_.ports_of(node)) {
      const Port& port = ports()[id];
      const Picoseconds still_paused = port.paused != 0 ? end - std::min(end, port.paused_since) : 0;
      results.ports.push_back({node, port.index, port.peer, port.rate, port.packets_sent, port.bytes_sent,
                               port.packets_marked, port.packets_dropped, port.peak_queue_bytes,
                               port.pauses_received, to_duration(port.paused_time + still_paused)});
      results.packets.marked += port.packets_marked;
    }
  }
  buffer_plan_.report(results);
}

}  // namespace verbena::sim
