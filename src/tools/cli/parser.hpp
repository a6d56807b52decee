#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/cli/command.hpp"

namespace verbena::tools {

struct Invocation {
  const Command* command = nullptr;
  Arguments arguments;
};

/// `words` follow the program's name. Gives nothing if they ask for the help or the version, which it prints.
Result<std::optional<Invocation>> parse_command_line(const Command& root, std::vector<std::string> words);

}  // namespace verbena::tools
