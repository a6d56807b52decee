#pragma once

#include "sim/experiments/grid.hpp"
#include "sim/report/json.hpp"
#include "sim/report/report.hpp"

// Merges the results of a grid's points, which are given in the grid's order.
namespace verbena::sim {

/// A row for each point: its settings, its seed, and each metric that any point has.
Table grid_table(const Grid& grid, const std::vector<PointResult>& points);
/// Each warning once, with the point that gave it first.
std::vector<std::string> grid_warnings(const Grid& grid, const std::vector<PointResult>& points);
/// With a chart for each of the main metrics, averaged over seeds.
Report sweep_report(const std::string& title, const Grid& grid, const std::vector<PointResult>& points);

}  // namespace verbena::sim
