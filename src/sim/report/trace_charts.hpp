#pragma once

#include "sim/model/results.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {

/// Plots of the whole fabric over time, and of what [trace] chose.
void add_time_charts(const Results& results, Report& report);

}  // namespace verbena::sim
