#pragma once

#include <string>
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// The memory that a valid scenario needs, in a few words. It is refused as bad input if that is more than
/// this process can have.
Result<std::string> check_memory(const Scenario& scenario);

}  // namespace verbena::sim
