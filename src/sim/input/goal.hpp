#pragma once

#include <memory>

#include "sim/input/text.hpp"
#include "sim/model/schedule.hpp"

namespace verbena::sim {

/// A schedule in the text form of GOAL, the language of LogGOPSim and ATLAHS. docs/guides/jobs.md has its
/// grammar.
Result<std::shared_ptr<const Schedule>> parse_goal(const Text& text);

}  // namespace verbena::sim
