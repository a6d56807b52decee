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

}  // namespace verbena::sim
