// The sections of a TOML scenario that do not depend on the topology.

#include "sim/input/loader.hpp"

namespace verbena::sim {
namespace {

namespace congestion = engine::congestion;

void read_framing(Section section, Framing& framing) {
  section.size("header", framing.header_bytes);
  section.size("data_transport", framing.data_transport_bytes);
  section.size("ack_transport", framing.ack_transport_bytes);
  section.size("stateless_transport", framing.stateless_transport_bytes);
  section.size("telemetry", framing.telemetry_bytes);
  section.size("min_frame", framing.min_frame_bytes);
  section.size("gap", framing.gap_bytes);
}

void read_switch(Section section, SwitchSettings& switches) {
  section.size("buffer", switches.buffer_bytes);
  section.number("alpha", switches.alpha);
  section.size("reserved", switches.reserved_bytes);
  section.size("headroom", switches.headroom_bytes);
  section.size("resume_offset", switches.resume_offset_bytes);
  section.flag("ecn", switches.ecn);
  if (!section.has("ecn_min") && !section.has("ecn_max") && !section.has("ecn_chance")) return;
  switches.ecn_by_rate.clear();
  EcnThresholds& thresholds = switches.ecn_thresholds.emplace();
  section.size("ecn_min", thresholds.min_bytes);
  section.size("ecn_max", thresholds.max_bytes);
  section.fraction("ecn_chance", thresholds.max_chance);
}

Result<Window> parse_window(std::string_view text, uint64_t& bytes) {
  constexpr Window kNamed[] = {Window::kAuto, Window::kNone, Window::kLargestBdp, Window::kPathBdp};
  if (const auto size = parse_size(text)) {
    bytes = *size;
    return Window::kFixed;
  }
  const auto named = Section::parse_choice(text, {"auto", "none", "largest-bdp", "path-bdp"});
  if (!named) return fail("{}, or a size", named.error().message);
  return kNamed[*named];
}

void read_transport(Section section, TransportSettings& transport) {
  section.size("mtu", transport.mtu);
  section.duration("timeout", transport.timeout);
  section.count("retries", transport.retry_count, 0, 7);
  section.count("ack_priority", transport.ack_priority, 0, kPriorities - 1);
  section.read("window", transport.window,
               [&](std::string_view text) { return parse_window(text, transport.window_bytes); });
  section.flag("path_round_trip", transport.path_round_trip);
}

struct KeyReader {
  Section& section;
  std::string_view name;

  void operator()(congestion::Bounded<double> key) const {
    key.most <= 1 ? section.fraction(name, *key.value) : section.number(name, *key.value);
  }
  void operator()(congestion::Bounded<uint32_t> key) const { section.count(name, *key.value); }
  void operator()(congestion::Bounded<bool> key) const { section.flag(name, *key.value); }
  void operator()(congestion::Bounded<Duration> key) const { section.duration(name, *key.value); }
  void operator()(congestion::Bounded<Rate> key) const { section.rate(name, *key.value); }
};

Result<std::string> parse_algorithm(std::string_view text) {
  std::vector<std::string> names;
  for (const congestion::Algorithm& algorithm : congestion::algorithms()) names.emplace_back(algorithm.name);
  return Section::parse_choice(text, names).map([&](size_t index) { return names[index]; });
}

void read_congestion(Section section, congestion::Config& config) {
  section.read("algorithm", config.algorithm, parse_algorithm);
  section.rate("min_rate", config.min_rate);
  section.flag("pace", config.pace);
  section.flag("scale_window", config.scale_window);
  for (const congestion::Algorithm& algorithm : congestion::algorithms()) {
    const std::vector<congestion::Key> keys = config.keys(algorithm);
    if (keys.empty()) continue;
    Section own = section.section(algorithm.name);
    for (const congestion::Key& key : keys) std::visit(KeyReader{own, key.name}, key.target);
  }
}

void read_recovery(Section& section, engine::RecoveryConfig& recovery) {
  using engine::Recovery;
  section.choice("recovery", recovery.mode,
                 {{"go-back-n", Recovery::kGoBackN},
                  {"selective", Recovery::kSelective},
                  {"melo-paper", Recovery::kMeloPaper},
                  {"irn", Recovery::kIrn}});
  section.count("pool_bits", recovery.pool_bits, 16, 1 << 24);
  section.size("hold", recovery.hold_bytes);
  section.duration("nak_interval", recovery.nak_interval);
  section.duration("min_probe_delay", recovery.min_probe_delay);
  section.duration("max_probe_delay", recovery.max_probe_delay);
  section.duration("irn_low_timeout", recovery.irn.low_timeout);
  section.duration("irn_high_timeout", recovery.irn.high_timeout);
  section.size("irn_window", recovery.irn.window_bytes, 1);
}

}  // namespace

void read_host_settings(Section& section, HostSettings& host) {
  using engine::Arbitration;
  using engine::StatelessMode;
  read_recovery(section, host.nic.recovery);
  section.count("ack_interval", host.nic.ack_interval);
  section.flag("coalesce_acks", host.nic.coalesce_acks);
  section.choice("arbitration", host.nic.arbitration,
                 {{"burst", Arbitration::kEachBurst}, {"message", Arbitration::kEachMessage}});
  section.choice("stateless", host.nic.stateless,
                 {{"off", StatelessMode::kOff}, {"on", StatelessMode::kOn}, {"auto", StatelessMode::kAuto}});
  section.count("context_cache", host.context_cache, 0, 1 << 24);
  section.duration("pcie_latency", host.pcie_latency);
  section.count("concurrent_misses", host.concurrent_misses);
}

void read_traffic_congestion(Section& entry, const Loader& loader) {
  const Node* given = entry.find("congestion");
  if (given == nullptr) return;
  Scenario& scenario = loader.scenario();
  congestion::Config& config = scenario.traffic_congestion[scenario.traffic.size()] =
      scenario.transport.congestion;
  if (given->kind != Node::Kind::kTable) {
    entry.read("congestion", config.algorithm, parse_algorithm);
  } else {
    loader.read_validated(entry, [&] { read_congestion(entry.section("congestion"), config); });
  }
}

void read_settings(Section& root, const Loader& loader) {
  Scenario& scenario = loader.scenario();
  loader.read_validated(root, [&] {
    root.count("seed", scenario.seed);
    root.duration("stop_time", scenario.stop_time);
    root.duration("warm_up", scenario.warm_up);
    root.flag("verify_payload", scenario.verify_payload);
    root.count("strict_priorities", scenario.strict_priorities);
    read_framing(root.section("framing"), scenario.framing);
    read_routing(root.section("routing"), scenario);
    read_queueing(root.section("switch"), scenario);
    read_switch(root.section("switch"), scenario.switches);
    read_transport(root.section("transport"), scenario.transport);
    read_congestion(root.section("congestion"), scenario.transport.congestion);
    Section host = root.section("host");
    read_host_settings(host, scenario.hosts);
  });
}

}  // namespace verbena::sim
