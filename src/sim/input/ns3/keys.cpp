#include "sim/input/ns3/keys.hpp"

#include <algorithm>
#include <set>

#include "sim/input/columns.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

Scenario ns3_defaults() {
  Scenario scenario = ns3_scenario();
  scenario.topology.nodes = {NodeKind::kHost};
  scenario.stop_time = 3010ms;
  scenario.switches.buffer_bytes = 16 << 20;
  engine::congestion::Config& congestion = scenario.transport.congestion;
  congestion.min_rate = mbps(100);
  congestion.scale_window = false;
  congestion.value<Duration>("dcqcn.alpha_interval") = 55us;
  congestion.value<uint32_t>("dcqcn.fast_recovery_steps") = 5;
  congestion.value<uint32_t>("hpcc.max_stage") = 5;
  congestion.value<bool>("hpcc.rate_per_hop") = true;
  congestion.value<Rate>("dctcp.additive_increase") = mbps(1000);
  return scenario;
}

Result<std::string> parse_cc_mode(std::string_view text, const Dialect& dialect) {
  static const std::map<uint64_t, std::string> modes{{1, "dcqcn"}, {3, "hpcc"}, {7, "timely"}, {8, "dctcp"}};
  const uint64_t mode = parse_whole(text, 0, 100).value_or(UINT64_MAX);
  if (std::ranges::count(dialect.modes_without_control, mode) > 0) return "none";
  if (modes.contains(mode)) return modes.at(mode);
  return fail("mode '{}'{} is not modelled; use 1 (DCQCN), 3 (HPCC), 7 (TIMELY), 8 (DCTCP) or 0 (none)", text,
              mode == 10 ? " (HPCC-PINT)" : "");
}

void read_ns3_congestion(Section& config, const Dialect& dialect, engine::congestion::Config& congestion) {
  config.read("CC_MODE", congestion.algorithm,
              [&](std::string_view text) { return parse_cc_mode(text, dialect); });
  config.read("MIN_RATE", congestion.min_rate, parse_bit_rate);
  config.flag("RATE_BOUND", congestion.pace);
  config.flag("VAR_WIN", congestion.scale_window);
  if (config.fraction("EWMA_GAIN", congestion.value<double>("dcqcn.gain")))
    congestion.value<double>("dctcp.gain") = congestion.value<double>("dcqcn.gain");
  if (config.read("RATE_AI", congestion.value<Rate>("dcqcn.additive_increase"), parse_bit_rate)) {
    congestion.value<Rate>("hpcc.additive_increase") = congestion.value<Rate>("timely.additive_increase") =
        congestion.value<Rate>("dcqcn.additive_increase");
  }
  if (config.read("RATE_HAI", congestion.value<Rate>("dcqcn.hyper_increase"), parse_bit_rate))
    congestion.value<Rate>("timely.hyper_increase") = congestion.value<Rate>("dcqcn.hyper_increase");
  config.read("DCTCP_RATE_AI", congestion.value<Rate>("dctcp.additive_increase"), parse_bit_rate);
  read_time(config, "ALPHA_RESUME_INTERVAL", congestion.value<Duration>("dcqcn.alpha_interval"), 1us);
  read_time(config, "RATE_DECREASE_INTERVAL", congestion.value<Duration>("dcqcn.decrease_interval"), 1us);
  read_time(config, "RP_TIMER", congestion.value<Duration>("dcqcn.increase_interval"), 1us);
  config.count("FAST_RECOVERY_TIMES", congestion.value<uint32_t>("dcqcn.fast_recovery_steps"));
  config.flag("CLAMP_TARGET_RATE", congestion.value<bool>("dcqcn.clamp_target_rate"));
  config.number("U_TARGET", congestion.value<double>("hpcc.target_utilisation"));
  config.count("MI_THRESH", congestion.value<uint32_t>("hpcc.max_stage"));
  config.flag("FAST_REACT", congestion.value<bool>("hpcc.fast_react"));
  config.flag("MULTI_RATE", congestion.value<bool>("hpcc.rate_per_hop"));
  config.flag("SAMPLE_FEEDBACK", congestion.value<bool>("hpcc.sample_feedback"));
}

void read_ns3_transport(Section& config, const Dialect& dialect, Scenario& scenario) {
  config.size("PACKET_PAYLOAD_SIZE", scenario.transport.mtu);
  bool has_window = true;
  bool global = true;
  config.flag("HAS_WIN", has_window);
  config.flag("GLOBAL_T", global);
  global |= dialect.always_global_round_trip;
  scenario.transport.window = global ? Window::kLargestBdp : Window::kPathBdp;
  if (!has_window) scenario.transport.window = Window::kNone;
  scenario.transport.path_round_trip = !global;
  if (bool irn = false; config.flag("ENABLE_IRN", irn) && irn)
    scenario.hosts.nic.recovery.mode = engine::Recovery::kIrn;
  config.flag("ACK_HIGH_PRIO", scenario.quirks.acks_ignore_pause);
  config.count("INT_MULTI", scenario.quirks.telemetry_unit, 1, 1024);
  config.size("L2_ACK_INTERVAL", scenario.quirks.first_ack_bytes, 1, UINT32_MAX);
  config.size("L2_CHUNK_SIZE", scenario.quirks.ack_chunk_bytes, 0, UINT32_MAX);
}

void refuse_missing_modes(Section& config) {
  const std::pair<const char*, const char*> modes[] = {
      {"L2_BACK_TO_ZERO", "go-back-0"},
      {"NIC_TOTAL_PAUSE_TIME", "a NIC that stalls"},
  };
  for (const auto& [key, mode] : modes) {
    uint64_t value = 0;
    config.count(key, value);
    if (value != 0)
      config.complain(key, fmt::format("'{}' asks for {}, which is not modelled; use 0", value, mode));
  }
}

/// ConWeave's key.
void read_lb_mode(Section& config, RoutingSettings& routing) {
  uint64_t mode = 0;
  config.count("LB_MODE", mode);
  if (mode == 2) {
    // DRILL compares two ports at random with the best of the last time.
    routing.balance = "adaptive";
    routing.samples = 2;
  } else if (mode == 6) {
    routing.balance = "flowlet";
  } else if (mode != 0) {
    config.complain("LB_MODE",
                    fmt::format("mode '{}'{} is not modelled; use 0 (ECMP), 2 (DRILL) or 6 (LetFlow)", mode,
                                mode == 3   ? " (CONGA)"
                                : mode == 9 ? " (ConWeave)"
                                            : ""));
  }
}

void read_ns3_switches(Section& config, const Loader& loader) {
  SwitchSettings& switches = loader.scenario().switches;
  config.flag("ENABLE_QCN", switches.ecn);
  config.flag("ENABLE_PFC", switches.pfc);
  config.read("BUFFER_SIZE", switches.buffer_bytes, [](std::string_view text) {
    return parse_size(parse_number(text) ? std::string(text) + "MiB" : std::string(text));
  });
  if (bool dynamic = true; config.flag("USE_DYNAMIC_PFC_THRESHOLD", dynamic) && !dynamic) {
    loader.input.warnings.push_back(
        config.where("USE_DYNAMIC_PFC_THRESHOLD") +
        ": USE_DYNAMIC_PFC_THRESHOLD 0 is ignored; thresholds are always dynamic");
  }
}

/// "count rate value rate value ..."
Result<std::map<Rate, double>> parse_rate_map(std::string_view text) {
  const Cells fields = cells_of(text).value_or(Cells());
  if (fields.size() % 2 == 0 || parse_whole(fields[0], 0, UINT32_MAX) != fields.size() / 2) {
    return fail("'{}' is not a count followed by that many pairs of a rate and a value", text);
  }
  std::map<Rate, double> values;
  for (size_t index = 1; index < fields.size(); index += 2) {
    const auto rate = parse_bit_rate(fields[index]);
    if (!rate) return failure_of(rate);
    const auto value = parse_number(fields[index + 1]);
    if (!value) return failure_of(value);
    if (*value > 1e9) return fail("'{}' is too large", fields[index + 1]);
    values[*rate] = *value;
  }
  return values;
}

void read_ecn_maps(Section& config, SwitchSettings& switches) {
  std::map<Rate, double> lower;
  std::map<Rate, double> upper;
  std::map<Rate, double> chances;
  const std::pair<const char*, std::map<Rate, double>*> maps[] = {
      {"KMIN_MAP", &lower}, {"KMAX_MAP", &upper}, {"PMAX_MAP", &chances}};
  std::set<Rate> rates;
  for (const auto& [key, map] : maps) {
    config.read(key, *map, parse_rate_map);
    for (const auto& entry : *map) rates.insert(entry.first);
  }
  for (const Rate rate : rates) {
    for (const auto& [key, map] : maps) {
      if (!map->contains(rate))
        config.complain(key, "it lacks " + format_rate(rate) + ", which another map has");
    }
    if (lower[rate] > upper[rate]) {
      config.complain("KMIN_MAP", fmt::format("{} is above KMAX_MAP's {}", lower[rate], upper[rate]));
    }
    if (chances[rate] > 1) config.complain("PMAX_MAP", fmt::format("{} is above 1", chances[rate]));
    switches.ecn_by_rate[rate] = {static_cast<uint64_t>(lower[rate] * 1000),
                                  static_cast<uint64_t>(upper[rate] * 1000), chances[rate]};
  }
}

}  // namespace

void read_ns3_settings(Section& config, const Dialect& dialect, const Loader& loader) {
  Scenario& scenario = loader.scenario() = ns3_defaults();
  if (dialect.set_defaults != nullptr) dialect.set_defaults(scenario);
  refuse_missing_modes(config);
  loader.read_validated(config, [&] {
    config.count("RANDOM_SEED", scenario.seed);
    read_ns3_congestion(config, dialect, scenario.transport.congestion);
    read_ns3_transport(config, dialect, scenario);
    read_ns3_switches(config, loader);
    read_lb_mode(config, scenario.routing);
  });
  read_ecn_maps(config, scenario.switches);
}

}  // namespace verbena::sim
