#pragma once

#include "sim/experiments/grid.hpp"
#include "sim/report/json.hpp"
#include "sim/report/report.hpp"

// Merges the results of a grid's points, which are given in the grid's order. One that has not run has no
// summary.
namespace verbena::sim {

/// A number only if it prints as it was typed, which keeps the longest seeds whole.
Cell setting_cell(const std::string& value);
/// A row for each point: its settings, its seed, and each metric that any point has.
Table grid_table(const Grid& grid, const std::vector<PointResult>& points);
/// Each warning once, with the point that gave it first.
std::vector<std::string> grid_warnings(const Grid& grid, const std::vector<PointResult>& points);
/// Its tables are that of the runs, and that of their means over seeds.
Report sweep_report(const std::string& title, const Grid& grid, const std::vector<PointResult>& points);

}  // namespace verbena::sim
