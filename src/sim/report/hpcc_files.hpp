#pragma once

#include <string>

#include "sim/input/input.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// The contents of one of the HPCC ns-3 simulator's output files.
std::string hpcc_file(HpccOutput::Kind kind, const Topology& topology, const Results& results);

}  // namespace verbena::sim
