#pragma once

#include <string>

#include "sim/results.hpp"
#include "study/input/input.hpp"

namespace verbena::study {

/// The contents of one of the HPCC ns-3 simulator's output files.
std::string hpcc_file(HpccOutput::Kind kind, const sim::Topology& topology, const sim::Results& results);

}  // namespace verbena::study
