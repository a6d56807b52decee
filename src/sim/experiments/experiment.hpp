#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "sim/experiments/figure.hpp"
#include "sim/experiments/grid.hpp"
#include "sim/model/results.hpp"
#include "sim/report/report.hpp"

// A published experiment. Each published/<name>.cpp defines `Experiment <name>_experiment()`, and the build
// lists them. Its scenarios are scenarios/<name>/*.toml, each with its grid in [sweep]; the source file only
// turns their results into figures. Since users edit the scenarios, whatever is missing reads as NaN, and a
// figure that is NaN is reported as not computed.
//
// A scenario holds the product's defaults and what the paper states. A figure from a variant that sets
// anything else names it in `other_settings`.
namespace verbena::sim {

/// One point of a scenario's grid.
struct Run {
  std::vector<Setting> point;
  Scenario scenario;
  Results results;
  std::vector<Metric> summary;  ///< The workloads' metrics, and those of output/summary.hpp.

  /// The value of a key of [sweep], as text and as its magnitude().
  std::string setting(std::string_view key) const;
  double number(std::string_view key) const { return magnitude(setting(key)); }
  double metric(std::string_view name) const;
};

/// Keys of [sweep], and a value for each. "0.01" matches "1%".
using Selection = std::vector<std::pair<std::string, std::string>>;

struct Runs {
  std::vector<Run> all;  ///< In the order of the grid.

  std::vector<const Run*> select(const Selection& selection) const;
  /// The mean over the selected runs, such as those that differ in their seed.
  double metric(const Selection& selection, std::string_view name) const;
  /// The values of one key, in the order of the grid.
  std::vector<std::string> values(std::string_view key) const;
  /// Adds a series for each value of `series_key`: the metric times `scale` over the magnitude of `x_key`.
  void plot(Chart& chart, const std::string& series_key, const std::string& x_key, std::string_view name,
            double scale = 1) const;
};

/// The runs of each scenario file, by its name without ".toml".
using RunsByScenario = std::function<const Runs&(std::string_view scenario)>;

struct Findings {
  std::vector<Figure> figures;
  std::vector<Chart> charts;  ///< Each is also written as CSV.
  std::vector<Table> tables;
  std::vector<std::string> notes;  ///< Paragraphs at the top of the page, and in the terminal.
};

struct Experiment {
  std::string name;
  std::string title;
  std::string paper;  ///< The citation.
  std::vector<std::string> scenarios;
  std::function<Findings(const RunsByScenario&)> analyse;
};

std::vector<Experiment> all_experiments();

}  // namespace verbena::sim
