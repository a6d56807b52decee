#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.hpp"

// The options that `verbena switch` and `verbena cast` share.
namespace verbena::tools {

/// `options`, followed by --port, --secret-file and --quiet.
std::vector<Option> with_group_options(std::vector<Option> options);
/// Leaves alone what was not given.
Result<> read_group_options(const Arguments& arguments, uint16_t& port, std::string& secret);

}  // namespace verbena::tools
