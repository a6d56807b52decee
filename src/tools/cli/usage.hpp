#pragma once

#include <string>
#include <string_view>

#include "tools/cli/command.hpp"

// The mistakes of a command line, each with its cure.
namespace verbena::tools {

/// `mistake`, and where the command's help is.
Failure misuse(const NamedCommand& named, std::string_view mistake);
Failure missing_command(const NamedCommand& named);
/// For a word that is none of the command's options, arguments or subcommands.
Failure stray_word(const NamedCommand& named, const std::string& word);

/// The value that `word` gives the option, as Arguments holds it.
Result<std::string> checked_word(const Command& command, const Option& option, const std::string& word);

}  // namespace verbena::tools
