#pragma once

#include <string>
#include <vector>

#include "sim/input/loader.hpp"

// Each traffic/<name>.cpp defines `std::vector<TrafficKind> <name>_traffic()`, and the build lists them.
namespace verbena::sim {

/// What `kind = "<name>"` means in a [[traffic]] entry.
struct TrafficKind {
  std::string name;
  /// Reads the entry's other keys. The topology and all settings are there already. After a fault in the
  /// section, what it returns is not used.
  Traffic (*read)(Section& entry, const Loader& loader);
};

std::vector<TrafficKind> all_traffic_kinds();

template <typename Pattern>
void read_start_and_priority(Section& entry, Pattern& pattern) {
  entry.duration("start", pattern.start);
  entry.count("priority", pattern.priority, 0, kPriorities - 1);
}

/// For traffic that measures itself. The scenario's warm-up is its default.
template <typename Pattern>
void read_own_warm_up(Section& entry, const Loader& loader, Pattern& pattern) {
  if (Duration start{0}; loader.scenario().warm_up > Duration(0)) {
    entry.duration("start", start);
    pattern.warm_up = std::max(loader.scenario().warm_up - start, Duration(0));
  }
  entry.duration("warm_up", pattern.warm_up);
}

}  // namespace verbena::sim
