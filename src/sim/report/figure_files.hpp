#pragma once

#include <filesystem>

#include "sim/report/chart.hpp"
#include "sim/report/files.hpp"

namespace verbena::sim {

/// Before a run: makes `out`/figures.
Result<> prepare_figures(const std::filesystem::path& out);

/// Commits `files` with `out`/figures/<prefix><id>.svg for each chart. Then removes what an earlier run wrote
/// there with the same prefix and this one has not, so that no figure is taken for one of these results.
Result<> commit_with_figures(FileSet& files, const std::vector<Chart>& charts,
                             const std::filesystem::path& out, const std::string& prefix = "");

}  // namespace verbena::sim
