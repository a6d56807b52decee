#include "sim/fabric/balancing.hpp"

namespace verbena::sim {

/// Each connection keeps to the path that its ports hash to.
Balancing ecmp_balancing() { return {.name = "ecmp"}; }

}  // namespace verbena::sim
