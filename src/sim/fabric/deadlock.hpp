#pragma once

#include <optional>
#include <vector>

#include "sim/fabric/network.hpp"

namespace verbena::sim {

struct Blockage {
  std::vector<PrioritySet> stuck;    ///< For each port, the priorities that will never be resumed.
  std::optional<Deadlock> deadlock;  ///< Without one, only hosts that pause can make a port stuck.
};

/// Finds the paused ports that would stay paused even if every other queue drained. That is a proof, not a
/// time-out: a long pause is never taken for a deadlock.
Blockage find_blockage(const Network& network);

}  // namespace verbena::sim
