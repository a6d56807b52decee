#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/report/flow_statistics.hpp"

namespace verbena::sim {

/// The figures of a whole run, by the names that tables and JSON give them. Those of completion times are
/// there only if a flow was measured.
std::vector<Metric> summarize(const Results& results);
/// NaN if there is no such metric.
Measure measure_in(std::span<const Metric> metrics, std::string_view name);
inline double value_in(std::span<const Metric> metrics, std::string_view name) {
  return measure_in(metrics, name).value;
}

/// Of a run's summary: the fabric deadlocked, or a count such as flows_failed is above 0.
bool has_failures(std::span<const Metric> summary);

/// The run's own warnings, then a sentence for each reason why flows did not finish.
std::vector<std::string> run_warnings(const Results& results);
/// A few lines for a terminal.
std::string summary_text(const Results& results);

}  // namespace verbena::sim
