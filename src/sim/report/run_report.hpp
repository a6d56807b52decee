#pragma once

#include "sim/input/input.hpp"
#include "sim/model/results.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {

/// The page of one run.
Report run_report(const Input& input, const Results& results);

}  // namespace verbena::sim
