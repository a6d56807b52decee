#pragma once

#include "sim/experiments/grid.hpp"
#include "sim/report/json.hpp"
#include "sim/report/report.hpp"

// What a sweep shows of its points, which are given in the grid's order. One that has not run has no summary.
namespace verbena::sim {

/// The main metrics along one dimension; then slowdown by flow size and CDFs, at each of its values. Each has
/// a series for each combination of the other dimensions, averaged over seeds.
void add_sweep_charts(const Grid& grid, const std::vector<PointResult>& points, Report& report);

/// A row for each combination of the dimensions but the seed: each metric's mean, and its confidence
/// interval.
Table means_table(const Grid& grid, const std::vector<PointResult>& points,
                  const std::vector<std::string>& metrics);

}  // namespace verbena::sim
