#include "sim/model/scenario.hpp"

#include <algorithm>

#include "sim/model/checks.hpp"
#include "sim/model/schedule.hpp"

namespace verbena::sim {
namespace {

constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 40;
constexpr uint32_t kMaxOverheadBytes = 4096;
constexpr uint64_t kMaxVerifiedBytes = uint64_t{1} << 30;
constexpr Duration kInstant{1};

void check_framing(Checks& checks, const Framing& framing) {
  checks.range("the header bytes", framing.header_bytes, 1, kMaxOverheadBytes);
  checks.range("the transport bytes of data", framing.data_transport_bytes.value_or(0), 0, kMaxOverheadBytes);
  checks.range("the transport bytes of an ACK", framing.ack_transport_bytes.value_or(0), 0,
               kMaxOverheadBytes);
  checks.range("the transport bytes of a stateless packet", framing.stateless_transport_bytes.value_or(0), 0,
               kMaxOverheadBytes);
  checks.range("the telemetry bytes", framing.telemetry_bytes.value_or(0), 0, kMaxOverheadBytes);
  checks.range("the smallest frame", framing.min_frame_bytes, 0, kMaxOverheadBytes);
  checks.range("the gap bytes", framing.gap_bytes, 0, kMaxOverheadBytes);
}

void check_ecn(Checks& checks, const EcnThresholds& ecn) {
  checks.range("the upper ECN threshold", ecn.max_bytes, 0, kMaxBufferBytes);
  checks.range("the lower ECN threshold", ecn.min_bytes, 0, ecn.max_bytes);
  checks.range("the chance of an ECN mark", ecn.max_chance, 0, 1);
}

void check_switches(Checks& checks, const SwitchSettings& switches) {
  checks.range("a switch's buffer bytes", switches.buffer_bytes, 1, kMaxBufferBytes);
  checks.range("the buffer's alpha", switches.alpha, 1e-6, 1024);
  checks.range("the headroom bytes", switches.headroom_bytes.value_or(0), 0, kMaxBufferBytes);
  checks.range("the PFC watchdog's time", switches.watchdog.value_or(kInstant), kInstant, kMaxTime);
  checks.range("a queue's bytes", switches.queue_bytes.value_or(1), 1, kMaxBufferBytes);
  checks.require(!switches.trim || !switches.pfc, "a switch with PFC has no full queue, so it cannot trim");
  if (switches.ecn_thresholds) check_ecn(checks, *switches.ecn_thresholds);
  for (const auto& entry : switches.ecn_by_rate) check_ecn(checks, entry.second);
}

void check_host_settings(Checks& checks, const HostSettings& host) {
  checks.range("the ACK interval", host.nic.ack_interval, 1, 1 << 20);
  checks.range("the NAK interval", host.nic.recovery.nak_interval, {}, kMaxTime);
  checks.range("the least probe delay", host.nic.recovery.min_probe_delay, {}, kMaxTime);
  checks.range("the largest probe delay", host.nic.recovery.max_probe_delay, {}, kMaxTime);
  checks.range("IRN's low time-out", host.nic.recovery.irn.low_timeout, kInstant, kMaxTime);
  checks.range("IRN's high time-out", host.nic.recovery.irn.high_timeout, kInstant, kMaxTime);
  checks.range("the PCIe latency", host.pcie_latency, {}, std::chrono::seconds(1));
  checks.range("the misses served at once", host.concurrent_misses, 1, 65'536);
}

void check_congestion(Checks& checks, engine::congestion::Config config) {
  if (engine::congestion::find_algorithm(config.algorithm) == nullptr)
    checks.add(fail("there is no congestion control '{}'", config.algorithm));
  checks.range("the lowest rate", config.min_rate, Rate{1000}, kMaxLinkRate);
  for (const auto& algorithm : engine::congestion::algorithms()) {
    for (const auto& key : config.keys(algorithm)) {
      const std::string name = fmt::format("{}'s {}", algorithm.name, key.name);
      std::visit([&](auto target) { checks.range(name, *target.value, target.least, target.most); },
                 key.target);
    }
  }
}

void check_transport(Checks& checks, const TransportSettings& transport) {
  checks.range("the MTU", transport.mtu, 1, 65'000);
  checks.range("the time-out", transport.timeout, {}, std::chrono::hours(1));
  checks.range<uint32_t>("the retry count", transport.retry_count, 0, 7);
  checks.range<uint32_t>("the priority of ACKs", transport.ack_priority.value_or(0), 0, kPriorities - 1);
  if (transport.window == Window::kFixed)
    checks.range("the window bytes", transport.window_bytes, 1, kMaxFlowBytes);
  check_congestion(checks, transport.congestion);
}

void check_routing(Checks& checks, const RoutingSettings& routing) {
  checks.range("the delay before routes notice a failure", routing.failure_delay, {}, kMaxTime);
  checks.range("the number of entropies", routing.entropies, 1, 1 << 16);
  checks.range("the time for which REPS freezes", routing.freeze, {}, kMaxTime);
  checks.range("the flowlet gap", routing.flowlet_gap, {}, kMaxTime);
}

void check_failure(Checks& checks, const Topology& topology, const LinkFailure& failure) {
  const auto joins = [&](const Link& link) {
    return std::minmax(link.a, link.b) == std::minmax(failure.a, failure.b);
  };
  if (std::none_of(topology.links.begin(), topology.links.end(), joins)) {
    checks.add(fail("a failure names a link between {} and {}, and there is none", failure.a, failure.b));
  }
  checks.add(check_times(failure));
}

void check_monitor(Checks& checks, const QueueMonitor& monitor, Duration stop) {
  constexpr int64_t kMaxSnapshots = 100'000;
  checks.range("the queue monitor's start", monitor.start, {}, kMaxTime);
  checks.range("the queue monitor's end", monitor.end, {}, kMaxTime);
  checks.range("the queue monitor's sample interval", monitor.sample_interval, kInstant, kMaxTime);
  const Duration span = std::min(monitor.end, stop) - monitor.start;
  checks.range("the queue monitor's snapshot interval", monitor.snapshot_interval,
               std::max(kInstant, span / kMaxSnapshots), kMaxTime);
}

/// The largest flow that the traffic can make.
struct LargestFlow {
  uint64_t operator()(const FlowList& list) const {
    uint64_t largest = 0;
    for (const Flow& flow : list.flows) largest = std::max(largest, flow.bytes);
    return largest;
  }
  uint64_t operator()(const Poisson& traffic) const { return traffic.sizes.back().bytes; }
  uint64_t operator()(const Incast& traffic) const { return traffic.bytes; }
  uint64_t operator()(const Collective& traffic) const { return traffic.bytes; }
  uint64_t operator()(const Job& job) const { return job.schedule->extent().largest_message; }
  uint64_t operator()(const ClosedLoop& /*traffic*/) const { return 0; }
  uint64_t operator()(const CustomTraffic& /*traffic*/) const { return 0; }
};

void check_traffic(Checks& checks, const Scenario& scenario) {
  for (size_t index = 0; index < scenario.traffic.size(); ++index) {
    const Traffic& traffic = scenario.traffic[index];
    if (auto valid = validate(scenario.topology, traffic); !valid) {
      checks.add(fail("traffic {}: {}", index + 1, valid.error().message));
    } else if (scenario.verify_payload) {
      checks.range("the bytes of a flow whose payload is verified", std::visit(LargestFlow{}, traffic), 0,
                   kMaxVerifiedBytes);
    }
  }
}

}  // namespace

engine::NicConfig default_nic_config() {
  engine::NicConfig config;
  config.coalesce_acks = false;
  config.recovery.mode = engine::Recovery::kGoBackN;
  return config;
}

const HostSettings& settings_of(const Scenario& scenario, NodeId host) {
  const auto found = scenario.host_overrides.find(host);
  return found != scenario.host_overrides.end() ? found->second : scenario.hosts;
}

engine::congestion::Needs congestion_needs(const Scenario& scenario) {
  engine::congestion::Needs all;
  const auto add = [&](const engine::congestion::Config& config) {
    const engine::congestion::Needs& needs = config.control().needs;
    all.telemetry |= needs.telemetry;
    all.header_bytes = std::max(all.header_bytes, needs.header_bytes);
    all.marking_step = std::max(all.marking_step, needs.marking_step);
  };
  for (const auto& entry : scenario.traffic_congestion) add(entry.second);
  if (scenario.traffic_congestion.size() < std::max<size_t>(scenario.traffic.size(), 1))
    add(scenario.transport.congestion);
  return all;
}

Scenario ns3_scenario() {
  Scenario scenario;
  scenario.framing = {.header_bytes = 34,
                      .data_transport_bytes = 14,
                      .ack_transport_bytes = 12,
                      .min_frame_bytes = 60,
                      .gap_bytes = 0};
  scenario.hosts.nic.recovery.nak_interval = std::chrono::microseconds(500);
  scenario.quirks = {.whole_nanoseconds = true,
                     .unlimited_priority_0 = true,
                     .thin_headroom = true,
                     .descending_next_hops = true,
                     .telemetry_unit = 1};
  return scenario;
}

Scenario uet_scenario() {
  Scenario scenario;
  scenario.framing = {.header_bytes = 64,
                      .data_transport_bytes = 0,
                      .ack_transport_bytes = 0,
                      .telemetry_bytes = 0,
                      .gap_bytes = 0};
  scenario.transport.mtu = 4086;
  scenario.transport.ack_priority = 0;
  scenario.switches.pfc = false;
  scenario.switches.trim = true;
  scenario.routing.balance = "reps";
  scenario.transport.congestion.algorithm = "nscc";
  scenario.hosts.nic.recovery.mode = engine::Recovery::kSelective;
  scenario.hosts.nic.ack_interval = 4;
  return scenario;
}

Result<> check_times(const PauseStorm& storm) {
  Checks checks;
  checks.range("a pause storm's time", storm.time, {}, kMaxTime);
  if (storm.end_time) checks.range("a pause storm's end", *storm.end_time, storm.time, kMaxTime);
  return checks.result();
}

Result<> check_times(const LinkFailure& failure) {
  Checks checks;
  checks.range("a failure's time", failure.time, {}, kMaxTime);
  if (failure.repair_time) checks.range("a repair's time", *failure.repair_time, failure.time, kMaxTime);
  return checks.result();
}

Result<> validate(const Scenario& scenario) {
  if (auto valid = validate(scenario.topology); !valid) return valid;
  Checks checks;
  const Duration stop = scenario.stop_time.value_or(kMaxTime);
  checks.range("the stop time", stop, {}, kMaxTime);
  checks.range("the number of strict priorities", scenario.strict_priorities, 0, kPriorities);
  for (const LinkFailure& failure : scenario.failures) check_failure(checks, scenario.topology, failure);
  for (const PauseStorm& storm : scenario.pause_storms) {
    checks.add(check_host(scenario.topology, storm.host).and_then([&] { return check_times(storm); }));
  }
  check_routing(checks, scenario.routing);
  checks.range("the trace's interval", scenario.trace.interval, kInstant, kMaxTime);
  for (const uint32_t port : scenario.trace.ports) {
    checks.require(port / 2 < scenario.topology.links.size(), "a traced port is on no link");
  }
  check_framing(checks, scenario.framing);
  check_switches(checks, scenario.switches);
  check_host_settings(checks, scenario.hosts);
  for (const auto& [node, settings] : scenario.host_overrides) {
    if (!scenario.topology.is_host(node))
      checks.add(fail("node {} has host settings, but is not a host", node));
    check_host_settings(checks, settings);
  }
  check_transport(checks, scenario.transport);
  for (const auto& entry : scenario.traffic_congestion) check_congestion(checks, entry.second);
  if (scenario.queue_monitor) check_monitor(checks, *scenario.queue_monitor, stop);
  check_traffic(checks, scenario);
  return checks.result();
}

}  // namespace verbena::sim
