#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/model/results.hpp"

namespace verbena::sim {

/// The figures of a whole run, by the names that tables and JSON give them. Those of completion times are
/// there only if a flow finished.
std::vector<Metric> summarize(const Results& results);
/// NaN if there is no such metric.
double value_in(std::span<const Metric> metrics, std::string_view name);

/// Of a run's summary: flows failed, or the fabric deadlocked.
bool has_failures(std::span<const Metric> summary);

/// A finished flow's time over its time alone in the fabric.
double slowdown(const FlowResult& flow);
/// The smallest value that `share` of the values do not exceed. They must be sorted, and not empty.
double percentile(std::span<const double> sorted, double share);

/// The run's own warnings, then a sentence for each reason why flows did not finish.
std::vector<std::string> run_warnings(const Results& results);
/// A few lines for a terminal.
std::string summary_text(const Results& results);

}  // namespace verbena::sim
