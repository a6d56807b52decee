// The config.txt of the HPCC ns-3 simulator and its forks. A key that is absent takes that fork's default.

#include <algorithm>
#include <numeric>
#include <set>

#include "sim/input/columns.hpp"
#include "sim/input/loader.hpp"
#include "sim/input/ns3/config_words.hpp"
#include "sim/input/ns3/keys.hpp"
#include "sim/input/ns3/tables.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

/// Keys of any fork that cannot change a result. Those that end in _FILE name outputs that we do not write.
const std::set<std::string_view> kKeysWithoutEffect{"TRACE_FILE",
                                                    "TRACE_OUTPUT_FILE",
                                                    "ENABLE_TRACE",
                                                    "PINT_LOG_BASE",
                                                    "PINT_PROB",
                                                    "PAUSE_TIME",
                                                    "DATA_RATE",
                                                    "LINK_DELAY",
                                                    "LOAD",
                                                    "FLOW_INPUT_FILE",
                                                    "CNP_OUTPUT_FILE",
                                                    "EST_ERROR_MON_FILE",
                                                    "VOQ_MON_FILE",
                                                    "VOQ_MON_DETAIL_FILE",
                                                    "CONN_MON_FILE",

                                                    "CONWEAVE_TX_EXPIRY_TIME",
                                                    "CONWEAVE_REPLY_TIMEOUT_EXTRA",
                                                    "CONWEAVE_PATH_PAUSE_TIME",
                                                    "CONWEAVE_EXTRA_VOQ_FLUSH_TIME",
                                                    "CONWEAVE_DEFAULT_VOQ_WAITING_TIME",
                                                    "QLEN_MON_FILE",
                                                    "QLEN_MON_INTERVAL",
                                                    "BW_MON_FILE",
                                                    "BW_MON_INTERVAL",
                                                    "RATE_MON_FILE",
                                                    "CNP_MON_FILE",
                                                    "QP_MON_INTERVAL",
                                                    "MON_START",
                                                    "MON_END"};

/// Its own keys tell, or else the first line of its topology.
const Dialect& dialect_of(const Node& config, const Dialect* of_topology) {
  for (const Dialect& dialect : dialects()) {
    if (std::ranges::any_of(dialect.own_keys,
                            [&](const std::string& key) { return config.find(key) != nullptr; }))
      return dialect;
  }
  return of_topology != nullptr ? *of_topology : dialects().front();
}

/// The settings that are the fork's keys go into `config`, and ours into `native`.
Result<> apply_settings(const std::vector<Setting>& settings, Node& config, Node& native) {
  for (Setting setting : settings) {
    // Reverie names its outputs in options such as --fctOutFile.
    if (setting.key.ends_with("OutFile")) setting.key = in_capitals(setting.key);
    const bool of_fork =
        setting.key.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string::npos;
    if (auto set = apply(setting, of_fork ? config : native); !set) return set;
  }
  return {};
}

/// An NVSwitch marks nothing, so the maps need not have the rate of its links.
void exempt_nvswitches(const TopologyFile& file, SwitchSettings& switches) {
  constexpr uint64_t kNeverBytes = uint64_t{1} << 40;
  const std::set<NodeId> inside(file.nvswitches.begin(), file.nvswitches.end());
  std::map<Rate, bool> only_inside;
  for (const Link& link : file.topology.links) {
    only_inside.try_emplace(link.properties.rate, true).first->second &=
        inside.contains(link.a) || inside.contains(link.b);
  }
  for (const auto& [rate, exempt] : only_inside) {
    if (exempt) switches.ecn_by_rate[rate] = {kNeverBytes, kNeverBytes, 0};
  }
}

/// ns-3 stops at a link whose rate the maps lack. We scale the thresholds of the highest rate that they have.
void fill_ecn_gaps(Section& config, const TopologyFile& file, const Loader& loader) {
  SwitchSettings& switches = loader.scenario().switches;
  std::optional<std::pair<Rate, EcnThresholds>> highest;
  if (!switches.ecn_by_rate.empty()) highest = *switches.ecn_by_rate.rbegin();
  exempt_nvswitches(file, switches);
  std::set<Rate> missing;
  for (const Link& link : file.topology.links) {
    if (switches.ecn && !switches.ecn_by_rate.contains(link.properties.rate))
      missing.insert(link.properties.rate);
  }
  // Thresholds that a setting gives take the place of the maps.
  if (missing.empty() || switches.ecn_thresholds) return;
  if (highest) {
    const auto& [rate, given] = *highest;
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

/// "microseconds a b". The time counts from `start`; 0 is never.
Result<std::vector<LinkFailure>> parse_link_down(std::string_view text, Duration start) {
  const Cells fields = cells_of(text).value_or(Cells());
  if (fields.size() != 3) return fail("'{}' is not a time in microseconds and two nodes", text);
  const auto time = parse_time_in(fields[0], 1us);
  if (!time) return failure_of(time);
  const auto a = parse_whole(fields[1], 0, kMaxNodes);
  const auto b = parse_whole(fields[2], 0, kMaxNodes);
  if (!a || !b) return failure_of(a ? b : a);
  std::vector<LinkFailure> failures;
  if (*time > 0s)
    failures.push_back({static_cast<NodeId>(*a), static_cast<NodeId>(*b), start + std::min(*time, kMaxTime)});
  return failures;
}

/// Forks that run until their workload ends give a time far past any limit.
Result<Duration> parse_stop_time(std::string_view text) {
  return parse_number(text).value_or(0) > std::chrono::duration<double>(kMaxTime).count()
             ? kMaxTime
             : parse_time_in(text, 1s);
}

void read_stop_time(Section& config, Scenario& scenario) {
  constexpr Duration kTimeToDrain = 10s;
  if (Duration last_start{}; read_time(config, "FLOWGEN_STOP_TIME", last_start, 1s))
    scenario.stop_time = last_start + kTimeToDrain;
  config.read("SIMULATOR_STOP_TIME", scenario.stop_time, parse_stop_time);
}

void read_queue_monitor(Section& config, const Dialect& dialect, const Loader& loader) {
  constexpr int kMaxSnapshots = 100;
  QueueMonitor monitor{2000ms, 2100ms};
  read_time(config, "QLEN_MON_START", monitor.start, dialect.monitor_unit);
  read_time(config, "QLEN_MON_END", monitor.end, dialect.monitor_unit);
  if (std::ranges::count(loader.input.fork_outputs, ForkOutput::Kind::kQueues, &ForkOutput::kind) == 0)
    return;
  // Where the window is the span of the traffic, it is often shorter than the interval, and its end counts
  // most.
  const Duration fitting(std::gcd(monitor.end.count(), monitor.snapshot_interval.count()));
  if (dialect.monitor_unit == 1s && fitting * kMaxSnapshots >= monitor.end - monitor.start)
    monitor.snapshot_interval = fitting;
  loader.scenario().queue_monitor = monitor;
}

void read_ns3_outputs(Section& config, const Dialect& dialect, const Loader& loader) {
  for (const auto& [key, kind, default_path] : dialect.outputs) {
    std::string path = default_path;
    if (config.text(key, path) && path.empty()) config.complain(key, "a path is missing");
    if (!path.empty()) loader.input.fork_outputs.push_back({kind, path, config.where(key)});
  }
  read_queue_monitor(config, dialect, loader);
}

void read_ns3_fabric(Section& config, TopologyFile file, const Loader& loader) {
  Scenario& scenario = loader.scenario();
  fill_ecn_gaps(config, file, loader);
  if (config.ok()) scenario.topology = std::move(file.topology);
  double loss = 0;
  config.fraction("ERROR_RATE_PER_LINK", loss);
  for (Link& link : scenario.topology.links) {
    if (link.properties.loss == 0) link.properties.loss = loss;
  }
  Duration start = 2s;  // Where flows start by custom.
  read_time(config, "FLOWGEN_START_TIME", start, 1s);
  loader.read_validated(config, [&] {
    config.read("LINK_DOWN", scenario.failures,
                [&](std::string_view text) { return parse_link_down(text, start); });
  });
}

/// The file of uplinks comes from a trace of the ports that lead from switches with hosts to other switches.
void read_traces(Section& config, Section& overrides, const Loader& loader) {
  TraceSettings& trace = loader.scenario().trace;
  Duration interval = 10us;
  if (read_time(config, "SW_MONITORING_INTERVAL", interval, 1ns) && (interval == 0s || interval > kMaxTime))
    config.complain("SW_MONITORING_INTERVAL", "it must be from 1 ns to 24 hours");
  const bool wanted =
      std::ranges::count(loader.input.fork_outputs, ForkOutput::Kind::kUplinks, &ForkOutput::kind) > 0;
  if (wanted) trace.interval = interval;
  read_trace(overrides.section("trace"), loader);
  if (!wanted) return;
  const Topology& topology = loader.topology();
  const std::vector<bool> leaves = find_leaves(topology);
  std::set<uint32_t> ports(trace.ports.begin(), trace.ports.end());
  for (uint32_t index = 0; index < topology.links.size(); ++index) {
    const Link& link = topology.links[index];
    if (leaves[link.a] && !topology.is_host(link.b)) ports.insert(2 * index);
    if (leaves[link.b] && !topology.is_host(link.a)) ports.insert(2 * index + 1);
  }
  trace.ports.assign(ports.begin(), ports.end());
}

std::string other_inputs_hint(const Dialect& dialect) {
  if (dialect.other_inputs.empty()) return "";
  return fmt::format(" (in {}, {}; --set gives TOPOLOGY_FILE, FLOW_FILE or traffic)", dialect.name,
                     dialect.other_inputs);
}

/// A setting of `traffic` takes the place of the flow file.
void read_ns3_traffic(Section& config, Section& overrides, const Dialect& dialect, const Loader& loader) {
  for (Section& entry : overrides.sections("traffic")) read_traffic(entry, loader);
  std::vector<Traffic>& traffic = loader.scenario().traffic;
  config.find("FLOW_FILE");
  if (!traffic.empty()) return;
  config.require({"FLOW_FILE"});
  const auto* list = std::get_if<FlowList>(&traffic.emplace_back(loader.read_flow_file(config, "FLOW_FILE")));
  if (list != nullptr && list->flows.empty()) {
    loader.input.warnings.push_back(
        message_at(config.where("FLOW_FILE"), "there are no flows" + other_inputs_hint(dialect)));
  }
}

/// The forks skip a word that they do not know, so in the file it is a warning. On the command line it is an
/// error.
Result<> report_unread_keys(const Node& config, const Reading& reading, Input& input) {
  std::vector<std::string> ignored;
  for (const UnknownKey& key : unknown_keys(config, reading)) {
    if (kKeysWithoutEffect.contains(key.path)) {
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

Result<> load_ns3_config(const Loader& loader) {
  Input& input = loader.input;
  auto document = parse_config_words(input.file, input.warnings);
  if (!document) return failure_of(document);
  if (!document->find("TOPOLOGY_FILE") && !document->find("FLOW_FILE") && !document->find("CC_MODE")) {
    return fail_at(document->where,
                   "this is neither a TOML scenario nor an HPCC config.txt with a TOPOLOGY_FILE");
  }
  Node native;
  if (auto applied = apply_settings(input.settings, *document, native); !applied) return applied;
  const Dialect& by_keys = dialect_of(*document, nullptr);
  if (!by_keys.refusal.empty())
    return fail_at(input.file.name, fmt::format("this config is for {}: {}", by_keys.name, by_keys.refusal));

  Reading reading;
  Section config(*document, "", reading);
  Section overrides(native, "", reading);
  // What concerns the inputs that the fork takes from elsewhere says how to give them here.
  const auto hinted = [&] {
    return fail("{}{}", reading.result.error().message, other_inputs_hint(by_keys));
  };
  TopologyFile topology;
  config.require({"TOPOLOGY_FILE"});
  loader.read_file(config, "TOPOLOGY_FILE", topology,
                   [&](const Text& text) { return parse_ns3_topology(text, input.warnings); });
  if (!config.ok()) return hinted();
  const Dialect& dialect = dialect_of(*document, topology.dialect);
  if (!dialect.caveat.empty())
    input.warnings.push_back(
        message_at(input.file.name, fmt::format("this is for {}: {}", dialect.name, dialect.caveat)));

  read_ns3_settings(config, dialect, loader);
  loader.read_validated(config, [&] {
    read_stop_time(config, loader.scenario());
    read_ns3_outputs(config, dialect, loader);
  });
  read_settings(overrides, loader);
  read_ns3_fabric(config, std::move(topology), loader);
  read_traces(config, overrides, loader);
  if (!config.ok()) return reading.result;
  read_ns3_traffic(config, overrides, dialect, loader);
  if (!config.ok()) return hinted();
  return finish(native, reading).and_then([&] { return report_unread_keys(*document, reading, input); });
}

}  // namespace verbena::sim
