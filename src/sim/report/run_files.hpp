#pragma once

#include <filesystem>

#include "sim/results.hpp"
#include "study/input/input.hpp"

namespace verbena::study {

/// Before a run: makes the folder, and checks that each output can be written and replaces no input.
/// `folder` may be empty.
Result<> prepare_outputs(const Input& input, const std::filesystem::path& folder);
/// The files that an HPCC config.txt names.
Result<> write_hpcc_outputs(const Input& input, const sim::Results& results);
/// flows.csv, ports.csv, timeline.csv, pauses.csv, report.html and, last, summary.json.
Result<> write_run_folder(const Input& input, const sim::Results& results,
                          const std::filesystem::path& folder);

}  // namespace verbena::study
