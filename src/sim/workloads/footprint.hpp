#pragma once

#include <cstdint>
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// What a run holds at its peak, as far as that shows before it starts: queues that build up take more.
struct Footprint {
  uint64_t flows = 0;        ///< Rows of the results.
  uint64_t connections = 0;  ///< That are open at once.
  uint64_t bytes = 0;
};

/// The scenario must be valid.
Footprint estimate_footprint(const Scenario& scenario);

}  // namespace verbena::sim
