#pragma once

#include <string>

#include "sim/input/input.hpp"
#include "sim/model/results.hpp"

// The output files of the HPCC ns-3 simulator and its forks.
namespace verbena::sim {

std::string fork_file(ForkOutput::Kind kind, const Scenario& scenario, const Results& results);
/// For a folder that holds one file of each kind.
std::string_view usual_name(ForkOutput::Kind kind);

}  // namespace verbena::sim
