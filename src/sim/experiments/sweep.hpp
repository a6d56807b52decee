#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "sim/experiments/grid.hpp"
#include "sim/experiments/workers.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {

struct SweepOptions {
  std::filesystem::path out;
  size_t jobs = 1;
  Rank rank;
  bool details = false;  ///< Keep all the files of each run, not only its summary.
  /// Tells builds of the program apart, so that a result of other code is never taken up.
  std::string build;
  /// Readies a scenario that has programs, whose outputs go to the folder if one is given.
  std::function<Result<>(Scenario&, const std::filesystem::path&)> enable_programs;
};

struct SweepOutcome {
  size_t run = 0;                ///< By this rank, this time.
  size_t resumed = 0;            ///< Of this rank's points, those that an earlier sweep had finished.
  bool has_failures = false;     ///< In this rank's points, or in any once they are merged.
  std::optional<Report> merged;  ///< Nothing while other ranks are still at work.
};

/// Checks every point, then runs those of this rank that have no result under `out`/runs yet. Whichever rank
/// then finds all results there merges them. The ranks never talk. After an interruption, it merges what
/// there is.
Result<SweepOutcome> sweep(const Grid& grid, const SweepOptions& options);

}  // namespace verbena::sim
