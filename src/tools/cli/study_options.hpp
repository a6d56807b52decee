#pragma once

#include <filesystem>

#include "cli/command.hpp"
#include "study/input/document.hpp"

// The options that sim, sweep and reproduce share.
namespace verbena::cli {

std::filesystem::path shipped_scenarios();

/// FILE is a path or, if there is no such file, the name of a scenario that ships.
Option scenario_option();
Result<study::Text> read_scenario_file(const Arguments& arguments);

Result<std::vector<study::Setting>> read_settings(const Arguments& arguments, const std::string& option);

Option jobs_option();
Result<> read_jobs(const Arguments& arguments, size_t& jobs);

}  // namespace verbena::cli
