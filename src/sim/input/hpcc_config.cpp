// The config.txt of the HPCC ns-3 simulator. A key that is absent takes that simulator's default.

#include <set>

#include "sim/input/loader.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxConfigKeys = 1000;

bool is_hpcc_key(std::string_view key) {
  return key.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string_view::npos;
}

/// "KEY value", perhaps with '=' between them, quotes, or a note in braces as in ns-3's config_doc.txt.
Node config_entry(std::string_view row, std::string where) {
  const size_t end = std::min(row.find_first_of(" \t="), row.size());
  std::string key(row.substr(0, end));
  for (char& letter : key) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  std::string_view value = row.substr(end);
  value = trim(value.substr(0, std::min({value.find(" {"), value.find("\t{"), value.find(" //")})));
  if (value.starts_with('=')) value = trim(value.substr(1));
  if (value.size() >= 2 && value.front() == '"' && value.back() == '"')
    value = value.substr(1, value.size() - 2);
  return {Node::Kind::kValue, std::move(key), std::string(value), std::move(where)};
}

Result<Node> parse_config(const Text& file, Warnings& warnings) {
  const auto plain = plain_text(file);
  if (!plain) return failure_of(plain);
  Rows rows(file.name, *plain);
  Node config{.where = file.name + ":1"};
  while (const auto row = rows.next()) {
    Node entry = config_entry(row->text, rows.where());
    if (const Node* earlier = config.find(entry.key)) {
      warnings.push_back(
          message_at(entry.where, fmt::format("{} replaces the value at {}", entry.key, earlier->where)));
      config.children.erase(config.children.begin() + (earlier - config.children.data()));
    }
    config.children.push_back(std::move(entry));
    if (config.children.size() > kMaxConfigKeys) {
      return fail_at(rows.where(), "over 1000 keys: this is neither a TOML scenario nor an HPCC config.txt");
    }
  }
  return config;
}

template <typename T>
void read_time(Section& config, std::string_view key, T& target, Duration unit) {
  config.read(key, target, [&](std::string_view text) { return parse_time_in(text, unit); });
}

Scenario ns3_defaults() {
  Scenario scenario = ns3_scenario();
  scenario.topology.nodes = {NodeKind::kHost};
  scenario.stop_time = 3010ms;
  scenario.transport.timeout = 0s;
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

Result<std::string> parse_cc_mode(std::string_view text) {
  static const std::map<uint64_t, std::string> modes{
      {0, "none"}, {1, "dcqcn"}, {3, "hpcc"}, {7, "timely"}, {8, "dctcp"}};
  const uint64_t mode = parse_whole(text, 0, 100).value_or(UINT64_MAX);
  if (modes.contains(mode)) return modes.at(mode);
  return fail("mode '{}'{} is not modelled; use 1 (DCQCN), 3 (HPCC), 7 (TIMELY), 8 (DCTCP) or 0 (none)", text,
              mode == 10 ? " (HPCC-PINT)" : "");
}

void read_ns3_congestion(Section& config, engine::congestion::Config& congestion) {
  config.read("CC_MODE", congestion.algorithm, parse_cc_mode);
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

void read_ns3_transport(Section& config, Scenario& scenario) {
  config.size("PACKET_PAYLOAD_SIZE", scenario.transport.mtu);
  bool has_window = true;
  bool global = true;
  config.flag("HAS_WIN", has_window);
  config.flag("GLOBAL_T", global);
  scenario.transport.window = global ? Window::kLargestBdp : Window::kPathBdp;
  if (!has_window) scenario.transport.window = Window::kNone;
  scenario.transport.path_round_trip = !global;
  config.flag("ACK_HIGH_PRIO", scenario.quirks.acks_ignore_pause);
  config.count("INT_MULTI", scenario.quirks.telemetry_unit, 1, 1024);
  config.size("L2_ACK_INTERVAL", scenario.quirks.first_ack_bytes, 1, UINT32_MAX);
  config.size("L2_CHUNK_SIZE", scenario.quirks.ack_chunk_bytes, 0, UINT32_MAX);
}

/// The last two are keys of the ConWeave fork.
void refuse_missing_modes(Section& config) {
  const std::pair<const char*, const char*> modes[] = {
      {"L2_BACK_TO_ZERO", "go-back-0"}, {"ENABLE_IRN", "IRN"}, {"LB_MODE", "load balancing other than ECMP"}};
  for (const auto& [key, mode] : modes) {
    uint64_t value = 0;
    config.count(key, value);
    if (value != 0)
      config.complain(key, fmt::format("'{}' asks for {}, which is not modelled; use 0", value, mode));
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
  const std::vector<std::string_view> fields = fields_of(text);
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

/// ns-3 stops at a link whose rate the maps lack. We scale the thresholds of the highest rate that they have.
void fill_ecn_gaps(Section& config, const Loader& loader) {
  SwitchSettings& switches = loader.scenario().switches;
  std::set<Rate> missing;
  for (const Link& link : loader.topology().links) {
    if (switches.ecn && !switches.ecn_by_rate.contains(link.properties.rate))
      missing.insert(link.properties.rate);
  }
  // Thresholds that a setting gives take the place of the maps.
  if (missing.empty() || switches.ecn_thresholds) return;
  if (!switches.ecn_by_rate.empty()) {
    const auto& [rate, given] = *switches.ecn_by_rate.rbegin();
    const double scale = 100e9 / static_cast<double>(rate.bits_per_second);
    const auto scaled = [&](uint64_t bytes) {
      return static_cast<uint64_t>(std::min(static_cast<double>(bytes) * scale, 0x1p40));
    };
    switches.ecn_thresholds = {scaled(given.min_bytes), scaled(given.max_bytes), given.max_chance};
  }
  loader.input.warnings.push_back(
      fmt::format("{}: KMIN_MAP, KMAX_MAP and PMAX_MAP lack links of {}; their thresholds are scaled by rate",
                  config.where("KMAX_MAP"), format_rate(*missing.begin())));
}

/// "microseconds a b". The time counts from 2 s, where that simulator's flows start by custom; 0 is never.
Result<std::vector<LinkFailure>> parse_link_down(std::string_view text) {
  const std::vector<std::string_view> fields = fields_of(text);
  if (fields.size() != 3) return fail("'{}' is not a time in microseconds and two nodes", text);
  const auto time = parse_time_in(fields[0], 1us);
  if (!time) return failure_of(time);
  const auto a = parse_whole(fields[1], 0, kMaxNodes);
  const auto b = parse_whole(fields[2], 0, kMaxNodes);
  if (!a || !b) return failure_of(a ? b : a);
  std::vector<LinkFailure> failures;
  if (*time > 0s) failures.push_back({static_cast<NodeId>(*a), static_cast<NodeId>(*b), 2s + *time});
  return failures;
}

void read_ns3_outputs(Section& config, const Loader& loader) {
  const auto add = [&](HpccOutput::Kind kind, std::string_view key, std::string path) {
    if (config.text(key, path) && path.empty()) config.complain(key, "a path is missing");
    if (!path.empty()) loader.input.hpcc_outputs.push_back({kind, path, config.where(key)});
  };
  add(HpccOutput::Kind::kCompletions, "FCT_OUTPUT_FILE", "fct.txt");
  add(HpccOutput::Kind::kPauses, "PFC_OUTPUT_FILE", "pfc.txt");
  add(HpccOutput::Kind::kQueues, "QLEN_MON_FILE", "");

  QueueMonitor& monitor = loader.scenario().queue_monitor.emplace(QueueMonitor{2000ms, 2100ms});
  read_time(config, "QLEN_MON_START", monitor.start, 1ns);
  read_time(config, "QLEN_MON_END", monitor.end, 1ns);
  if (!config.has("QLEN_MON_FILE")) loader.scenario().queue_monitor.reset();
}

void read_ns3_fabric(Section& config, const Loader& loader) {
  Scenario& scenario = loader.scenario();
  loader.read_topology_file(config, "TOPOLOGY_FILE");
  double loss = 0;
  config.fraction("ERROR_RATE_PER_LINK", loss);
  for (Link& link : scenario.topology.links) {
    if (link.properties.loss == 0) link.properties.loss = loss;
  }
  fill_ecn_gaps(config, loader);
  loader.read_validated(config, [&] { config.read("LINK_DOWN", scenario.failures, parse_link_down); });
  scenario.traffic.emplace_back(loader.read_flow_file(config, "FLOW_FILE"));
}

/// A misspelling in the file is a warning, since forks add keys. On the command line it is an error.
Result<> report_unread_keys(const Node& config, const Reading& reading, Input& input) {
  static const std::set<std::string_view> unmodelled{"TRACE_FILE",    "TRACE_OUTPUT_FILE", "ENABLE_TRACE",
                                                     "PINT_LOG_BASE", "PINT_PROB",         "PAUSE_TIME",
                                                     "DATA_RATE",     "LINK_DELAY"};
  std::vector<std::string> ignored;
  for (const UnknownKey& key : unknown_keys(config, reading)) {
    if (unmodelled.contains(key.path)) {
      ignored.push_back(key.path);
      continue;
    }
    const auto meant = closest(key.path, key.known);
    const std::string hint = meant ? fmt::format("; did you mean {}?", *meant) : "";
    const std::string& where = key.node->where;
    if (where.starts_with("--")) return fail_at(where, fmt::format("there is no key {}{}", key.path, hint));
    input.warnings.push_back(
        message_at(where, fmt::format("{} is not modelled, and is ignored{}", key.path, hint)));
  }
  if (!ignored.empty()) {
    input.warnings.push_back(
        fmt::format("{}: not modelled, and ignored: {}", input.file.name, join(ignored, ", ")));
  }
  return {};
}

}  // namespace

Result<> load_hpcc_config(const Loader& loader) {
  Input& input = loader.input;
  auto document = parse_config(input.file, input.warnings);
  if (!document) return failure_of(document);
  if (!document->find("TOPOLOGY_FILE") && !document->find("FLOW_FILE") && !document->find("CC_MODE")) {
    return fail_at(document->where,
                   "this is neither a TOML scenario nor an HPCC config.txt with a TOPOLOGY_FILE");
  }
  Node native;
  for (const Setting& setting : input.settings) {
    if (auto set = apply(setting, is_hpcc_key(setting.key) ? *document : native); !set) return set;
  }

  Scenario& scenario = loader.scenario() = ns3_defaults();
  Reading reading;
  Section config(*document, "", reading);
  config.require({"TOPOLOGY_FILE", "FLOW_FILE"});
  refuse_missing_modes(config);
  loader.read_validated(config, [&] {
    read_time(config, "SIMULATOR_STOP_TIME", scenario.stop_time, 1s);
    read_ns3_congestion(config, scenario.transport.congestion);
    read_ns3_transport(config, scenario);
    read_ns3_switches(config, loader);
    read_ns3_outputs(config, loader);
  });
  read_ecn_maps(config, scenario.switches);
  Section overrides(native, "", reading);
  read_settings(overrides, loader);
  read_ns3_fabric(config, loader);
  return finish(native, reading).and_then([&] { return report_unread_keys(*document, reading, input); });
}

}  // namespace verbena::sim
