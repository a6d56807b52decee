#pragma once

#include <filesystem>

#include "sim/input/document.hpp"
#include "tools/cli/command.hpp"

// The options that sim, sweep and reproduce share.
namespace verbena::tools {

std::filesystem::path shipped_scenarios();

/// FILE is a path or, if there is no such file, the name of a scenario that ships.
Option scenario_option();
Result<sim::Text> read_scenario_file(const Arguments& arguments);

Result<std::vector<sim::Setting>> read_settings(const Arguments& arguments, const std::string& option);

Option jobs_option();
Result<> read_jobs(const Arguments& arguments, size_t& jobs);

}  // namespace verbena::tools
