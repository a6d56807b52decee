#pragma once

#include <string>

#include "sim/model/results.hpp"
#include "sim/report/report.hpp"

// What real programs did in a run.
namespace verbena::sim {

Table program_table(const Results& results);
Table queue_pair_table(const Results& results);
/// The tables, the chart and the end of each program's output. Nothing if there were no programs.
void add_programs(Report& report, const Results& results);
/// The end of each program's output under a heading, for a terminal.
std::string program_outputs(const Results& results);

}  // namespace verbena::sim
