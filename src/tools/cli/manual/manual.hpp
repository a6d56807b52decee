#pragma once

#include <string>
#include <vector>

#include "tools/cli/command.hpp"

// Man pages and shell completion, from the same descriptions that drive the parser.
namespace verbena::tools {

/// "verbena-cast-send"
std::string page_name(std::string words);
std::string man_page(const NamedCommand& named);

std::string bash_completion(const Command& root);

}  // namespace verbena::tools
