#pragma once

#include <filesystem>

#include "sim/experiments/experiment.hpp"

namespace verbena::sim {

struct ReproduceOptions {
  std::filesystem::path scenarios;  ///< Holds a folder for each experiment.
  std::filesystem::path out;
  bool quick = false;
  size_t jobs = 1;
};

/// Writes NAME.json, NAME.html, and NAME-*.csv for the charts and runs. Returns what the page shows, in
/// which the first lead table holds the figures.
Result<Report> reproduce(const Experiment& experiment, const ReproduceOptions& options);

}  // namespace verbena::sim
