#pragma once

#include <filesystem>

#include "sim/input/input.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// Before a run: makes the folder, and checks that each output can be written and replaces no input.
/// `folder` may be empty.
Result<> prepare_outputs(const Input& input, const std::filesystem::path& folder);
/// The files that an ns-3 fork's config.txt names.
Result<> write_fork_outputs(const Input& input, const Results& results);
/// flows.csv, ports.csv, timeline.csv, pauses.csv, report.html, summary.json and the figures.
Result<> write_run_folder(const Input& input, const Results& results, const std::filesystem::path& folder);

}  // namespace verbena::sim
