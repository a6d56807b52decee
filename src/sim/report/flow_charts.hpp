#pragma once

#include <span>

#include "sim/report/chart.hpp"
#include "sim/report/flow_statistics.hpp"

// Plots of the flows of one run, or of several that differ in their seed.
namespace verbena::sim {

using Profiles = std::span<const FlowProfile* const>;

/// The mean over seeds, and from two of them on, Student's 95% confidence interval.
Point mean_over_seeds(double x, std::span<const Measure> measures);

inline const Axis kFlowSizeAxis{"Flow size (bytes)", true};
/// One percentile of slowdown for each size group of the first profile.
void add_slowdown_by_size(Chart& chart, const std::string& name, Profiles profiles,
                          Measure SizeGroup::*percentile);

Chart slowdown_cdf_chart();
Chart completion_time_cdf_chart();
/// Of the profiles' flows together. It stays below 1 by the share that failed.
void add_cdf(Chart& chart, const std::string& name, Profiles profiles,
             std::vector<double> FlowProfile::*values);

}  // namespace verbena::sim
