// Builds a Network from a scenario, and reports on it at the end.

#include <algorithm>
#include <limits>

#include "core/base/units.hpp"
#include "sim/fabric/network.hpp"

namespace verbena::sim {
namespace {

using engine::congestion::Algorithm;

enum RandomStream : uint64_t { kMarking = 1, kLoss };

/// Frame times are rounded down. If that left none on a host's link, the host would send without end in one
/// instant. So such a link counts picoseconds, and at least one.
Serializer serializer_for(const Scenario& scenario, const Link& link) {
  const Framing& framing = scenario.framing;
  const Serializer usual(link.properties.rate, framing.gap_bytes, scenario.quirks.whole_nanoseconds);
  // With a delay, it is enough that full packets take time.
  const uint32_t payload = link.properties.delay == Duration(0) ? 0 : scenario.transport.mtu;
  const uint32_t bytes = std::max(framing.header_bytes + payload, framing.min_frame_bytes);
  const bool has_host = scenario.topology.is_host(link.a) || scenario.topology.is_host(link.b);
  if (!has_host || usual.time_for(bytes) != 0) return usual;
  Serializer fine(link.properties.rate, framing.gap_bytes, false);
  fine.take_time_for(bytes);
  return fine;
}

std::vector<Port> make_ports(const Scenario& scenario) {
  const Topology& topology = scenario.topology;
  std::vector<Port> ports(2 * topology.links.size());
  std::vector<uint32_t> port_counts(topology.nodes.size());
  for (PortId id = 0; id < ports.size(); ++id) {
    const Link& link = topology.links[id / 2];
    Port& port = ports[id];
    port.id = id;
    port.node = id % 2 == 0 ? link.a : link.b;
    port.peer = id % 2 == 0 ? link.b : link.a;
    port.index = port_counts[port.node]++;
    ports[opposite(id)].far_index = port.index;
    port.faces_host = topology.is_host(port.peer);
    port.rate = link.properties.rate;
    port.delay = to_picoseconds(link.properties.delay);
    port.loss = link.properties.loss;
    port.unreliable = port.loss > 0;
    port.serializer = serializer_for(scenario, link);
  }
  return ports;
}

EcnThresholds ecn_thresholds(const Scenario& scenario, Rate rate) {
  const SwitchSettings& settings = scenario.switches;
  if (!settings.ecn) return {.min_bytes = std::numeric_limits<uint64_t>::max()};
  if (const auto exact = settings.ecn_by_rate.find(rate); exact != settings.ecn_by_rate.end())
    return exact->second;

  const bool dctcp = scenario.transport.congestion.algorithm == Algorithm::kDctcp;
  EcnThresholds ecn =
      settings.ecn_thresholds.value_or(dctcp ? EcnThresholds{300'000, 300'000, 1} : EcnThresholds{});
  const double scale = static_cast<double>(rate.bits_per_second) / 100e9;
  for (uint64_t* bytes : {&ecn.min_bytes, &ecn.max_bytes}) {
    *bytes = static_cast<uint64_t>(static_cast<double>(*bytes) * scale);
  }
  return ecn;
}

uint64_t bytes_on_link(const Port& port) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(port.delay) * port.rate.bits_per_second /
                               8'000'000'000'000);
}

/// After the frame that calls for a pause, the port finishes a frame and perhaps other PFC frames, the pause
/// crosses the link, the sender finishes a frame, and that crosses the link.
uint64_t sufficient_headroom(const Port& port, const FrameSizes& sizes) {
  const uint64_t gap = port.serializer.gap_bytes();
  // Rounding times down makes a link a little faster than its rate.
  const Picoseconds frame_time = std::max(port.serializer.time_for(sizes.largest()), Picoseconds{1});
  const uint64_t frames = 2 * port.delay / frame_time + 1;
  return std::max(2 * bytes_on_link(port), frames * sizes.largest()) + 3 * (sizes.largest() + gap) +
         2 * kPriorities * (sizes.smallest() + gap);
}

uint64_t headroom(const Scenario& scenario, const Port& port, const FrameSizes& sizes) {
  if (!scenario.switches.pfc) return 0;
  return scenario.switches.headroom_bytes.value_or(
      scenario.quirks.thin_headroom ? 3 * bytes_on_link(port) : sufficient_headroom(port, sizes));
}

double alpha_for(Rate rate, Rate host_rate, double alpha) {
  for (uint64_t bits = rate.bits_per_second; bits > host_rate.bits_per_second && alpha < 1; bits /= 2) {
    alpha = std::min(1.0, 2 * alpha);
  }
  return alpha;
}

Rate first_host_rate(const Topology& topology, const Routes& routes, std::span<const Port> ports) {
  for (NodeId node = 0; node < topology.nodes.size(); ++node) {
    if (topology.is_host(node) && !routes.ports_of(node).empty()) return ports[routes.ports_of(node)[0]].rate;
  }
  return kMaxLinkRate;
}

}  // namespace

Network::Network(const Scenario& scenario, EventQueue& events)
    : scenario_(scenario),
      events_(events),
      ports_(make_ports(scenario)),
      routes_(scenario, ports_),
      telemetry_(scenario.transport.congestion.algorithm == Algorithm::kHpcc),
      marking_random_(scenario.seed, kMarking),
      loss_random_(scenario.seed, kLoss),
      sizes_(scenario),
      switches_(scenario.topology.nodes.size()) {
  const Rate host_rate = first_host_rate(scenario.topology, routes_, ports_);
  for (Port& port : ports_) {
    port.ecn = ecn_thresholds(scenario, port.rate);
    port.allowance = {alpha_for(port.rate, host_rate, scenario.switches.alpha),
                      headroom(scenario, port, sizes_)};
  }
  if (scenario.queue_monitor) queue_sampler_.emplace(*scenario.queue_monitor, scenario.topology, ports_);
  for (NodeId node = 0; node < switches_.size(); ++node) {
    if (!scenario.topology.is_host(node))
      switches_[node] = std::make_unique<Switch>(node, *this, divide_buffer(node));
  }
  for (const LinkFailure& failure : scenario.failures) {
    changes_.add(to_picoseconds(failure.time));
    if (failure.repair_time) changes_.add(to_picoseconds(*failure.repair_time));
  }
}

SharedBuffer Network::divide_buffer(NodeId node) {
  const SwitchSettings& settings = scenario_.switches;
  uint64_t set_aside = 0;
  for (const PortId id : routes_.ports_of(node)) {
    set_aside += settings.reserved_bytes + ports_[id].allowance.headroom_bytes;
  }

  double share = 1;
  if (set_aside > settings.buffer_bytes) {
    share = static_cast<double>(settings.buffer_bytes) / 2 / static_cast<double>(set_aside);
    if (warnings_.empty()) {
      warnings_.push_back(fmt::format(
          "The headroom is too small: the {} ports of switch {} need {} for headroom and reserve, and its "
          "buffer has {}. They share half of it instead, so packets may be dropped. Give switches a larger "
          "buffer.",
          routes_.ports_of(node).size(), node, format_size(set_aside), format_size(settings.buffer_bytes)));
    }
  }
  const auto scaled = [share](uint64_t bytes) {
    return static_cast<uint64_t>(static_cast<double>(bytes) * share);
  };
  for (const PortId id : routes_.ports_of(node)) {
    ports_[id].allowance.headroom_bytes = scaled(ports_[id].allowance.headroom_bytes);
  }
  return SharedBuffer(settings.buffer_bytes - scaled(set_aside), scaled(settings.reserved_bytes),
                      settings.resume_offset_bytes);
}

void Network::report(Results& results) {
  results.packets = totals_;
  results.packets.in_flight = cargo_.count_in_use();
  results.pauses = std::move(pauses_);
  std::ranges::stable_sort(results.pauses, {}, &PauseEvent::time);
  const Picoseconds end = to_picoseconds(results.end_time);
  for (NodeId node = 0; node < switches_.size(); ++node) {
    for (const PortId id : routes_.ports_of(node)) {
      const Port& port = ports_[id];
      const Picoseconds still_paused = port.paused != 0 ? end - std::min(end, port.paused_since) : 0;
      results.ports.push_back({node, port.index, port.peer, port.rate, port.packets_sent, port.bytes_sent,
                               port.packets_marked, port.packets_dropped, port.peak_queue_bytes,
                               port.pauses_received, to_duration(port.paused_time + still_paused)});
      results.packets.marked += port.packets_marked;
    }
  }

  results.warnings.insert(results.warnings.end(), warnings_.begin(), warnings_.end());
  if (first_overflow_) {
    const Port& port = ports_[*first_overflow_];
    results.warnings.push_back(
        fmt::format("PFC is on, but {} packets were dropped because the headroom is too small. The first was "
                    "at switch {}, whose port toward node {} has {} B and needs {} B.",
                    totals_.dropped_buffer_full, port.node, port.peer, port.allowance.headroom_bytes,
                    sufficient_headroom(port, sizes_)));
  }
}

}  // namespace verbena::sim
