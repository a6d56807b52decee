#pragma once

#include "sim/input/loader.hpp"
#include "sim/input/ns3/tables.hpp"

namespace verbena::sim {

template <typename T>
bool read_time(Section& config, std::string_view key, T& target, Duration unit) {
  return config.read(key, target, [&](std::string_view text) { return parse_time_in(text, unit); });
}

/// Starts the scenario from the fork's defaults, and reads the keys of hosts and switches.
void read_ns3_settings(Section& config, const Dialect& dialect, const Loader& loader);

}  // namespace verbena::sim
