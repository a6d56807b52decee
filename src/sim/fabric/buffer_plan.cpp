#include "sim/fabric/buffer_plan.hpp"

#include <algorithm>
#include <limits>

#include "core/base/units.hpp"

namespace verbena::sim {
namespace {

EcnThresholds ecn_thresholds(const Scenario& scenario, Rate rate, std::optional<uint64_t> queue_limit) {
  const SwitchSettings& settings = scenario.switches;
  if (!settings.ecn) return {.min_bytes = std::numeric_limits<uint64_t>::max()};
  if (const auto exact = settings.ecn_by_rate.find(rate); exact != settings.ecn_by_rate.end())
    return exact->second;
  if (queue_limit && !settings.ecn_thresholds) return {*queue_limit / 5, *queue_limit * 4 / 5, 1};

  const uint64_t step = congestion_needs(scenario).marking_step;
  EcnThresholds ecn =
      settings.ecn_thresholds.value_or(step != 0 ? EcnThresholds{step, step, 1} : EcnThresholds{});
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

BufferPlan::BufferPlan(const Scenario& scenario, std::span<Port> ports, const Routes& routes,
                       const FrameSizes& sizes, std::optional<uint64_t> queue_limit)
    : scenario_(scenario), ports_(ports), routes_(routes), sizes_(sizes) {
  const Rate host_rate = first_host_rate(scenario.topology, routes_, ports_);
  for (Port& port : ports_) {
    port.queue_limit = queue_limit.value_or(UINT64_MAX);
    port.ecn = ecn_thresholds(scenario, port.rate, queue_limit);
    port.allowance = {alpha_for(port.rate, host_rate, scenario.switches.alpha),
                      headroom(scenario, port, sizes_)};
    if (scenario.quirks.same_alpha_for_all) port.allowance.alpha = scenario.switches.alpha;
  }
}

SharedBuffer BufferPlan::divide_buffer(NodeId node) {
  const SwitchSettings& settings = scenario_.switches;
  if (scenario_.quirks.headroom_beyond_buffer)
    return SharedBuffer(settings.buffer_bytes, settings.reserved_bytes, settings.resume_offset_bytes);
  uint64_t set_aside = 0;
  for (const PortId id : routes_.ports_of(node)) {
    set_aside += settings.reserved_bytes + ports_[id].allowance.headroom_bytes;
  }

  double share = 1;
  if (set_aside > settings.buffer_bytes) {
    share = static_cast<double>(settings.buffer_bytes) / 2 / static_cast<double>(set_aside);
    if (shortage_.empty()) {
      shortage_ = fmt::format(
          "The headroom is too small: the {} ports of switch {} need {} for headroom and reserve, and its "
          "buffer has {}. They share half of it instead, so packets may be dropped. Give switches a larger "
          "buffer.",
          routes_.ports_of(node).size(), node, format_size(set_aside), format_size(settings.buffer_bytes));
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

void BufferPlan::report(Results& results) const {
  if (!shortage_.empty()) results.warnings.push_back(shortage_);
  if (first_overflow_) {
    const Port& port = ports_[*first_overflow_];
    results.warnings.push_back(
        fmt::format("PFC is on, but {} packets were dropped because the headroom is too small. The first was "
                    "at switch {}, whose port toward node {} has {} B and needs {} B.",
                    results.packets.dropped_buffer_full, port.node, port.peer, port.allowance.headroom_bytes,
                    sufficient_headroom(port, sizes_)));
  }
}

}  // namespace verbena::sim
