#pragma once

#include <filesystem>
#include <optional>

#include "sim/input/input.hpp"
#include "sim/input/section.hpp"

namespace verbena::sim {

/// An Input in the making, as the readers of its sections see it.
struct Loader {
  Input& input;
  const FileReader& read;
  std::filesystem::path folder;  ///< From which the paths in the file count.

  Scenario& scenario() const { return input.scenario; }
  const Topology& topology() const { return input.scenario.topology; }

  /// Sets `target` from the file that `key` names, if it is given. `parse` turns a Text into a Result.
  template <typename T, typename Parse>
  bool read_file(Section& section, std::string_view key, T& target, Parse parse) const {
    const std::optional<Text> text = open(section, key);
    if (!text) return false;
    auto parsed = parse(*text);
    if (parsed) target = std::move(*parsed);
    if (!parsed) section.adopt(parsed.error());
    return parsed.has_value();
  }

  std::optional<Text> open(Section& section, std::string_view key) const;
  void read_topology_file(Section& section, std::string_view key) const;
  Traffic read_flow_file(Section& section, std::string_view key) const;
  /// Runs `read_keys`, and lays any fault that validate() finds in the settings at its key.
  void read_validated(Section& section, const std::function<void()>& read_keys) const;
};

Result<> load_ns3_config(const Loader& loader);
Result<> load_scenario_file(const Loader& loader);

// The parts of a TOML scenario.
void read_settings(Section& root, const Loader& loader);
/// These two also change the defaults of [host] and [transport] to suit, so they come first.
void read_routing(Section section, Scenario& scenario);
void read_queueing(Section section, Scenario& scenario);
void read_trace(Section section, const Loader& loader);
void read_pause_storm(Section& entry, const Loader& loader);
/// Of the [[traffic]] entry that is about to be added: a control's name, or a table like [congestion].
void read_traffic_congestion(Section& entry, const Loader& loader);
void read_host_settings(Section& section, HostSettings& host);
void read_topology(Section section, const Loader& loader);
/// [[link_override]], [[failure]], [[pause_storm]] and [[host_override]].
void read_exceptions(Section& root, const Loader& loader);
/// One [[traffic]] entry.
void read_traffic(Section& entry, const Loader& loader);
void read_programs(Section& root, const Loader& loader);

}  // namespace verbena::sim
