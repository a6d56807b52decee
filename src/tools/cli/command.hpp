#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/bad_input.hpp"
#include "core/base/units.hpp"

namespace verbena::tools {

struct Option {
  std::string name;   ///< "--out" for an option, "FILE" for a positional argument.
  std::string value;  ///< What the help calls an option's value, like "DIR". Empty for a flag.
  std::string help;
  bool required = false;
  bool repeated = false;  ///< A repeated positional argument takes the rest of the line, options included.
  /// Words for completion to offer, where `value` does not list them as "auto|shm|udp" does.
  std::vector<std::string> (*choices)() = nullptr;

  bool is_positional() const { return !name.starts_with('-'); }
  bool is_flag() const { return !is_positional() && value.empty(); }
};

/// What the user gave, by the option's name. A flag's value is "1" or "0".
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> values) : values_(std::move(values)) {}

  bool has(const std::string& name) const { return values_.contains(name); }
  bool flag(const std::string& name) const { return get(name) == "1"; }
  std::vector<std::string> all(const std::string& name) const {
    return has(name) ? values_.at(name) : std::vector<std::string>();
  }
  std::optional<std::string> get(const std::string& name) const {
    return has(name) ? std::optional(values_.at(name).back()) : std::nullopt;
  }

  /// Sets `target` from the option if it was given. `parse` turns text into a Result, as in base/units.hpp.
  template <typename T, typename Parse>
  Result<> read(const std::string& name, T& target, Parse parse) const {
    if (!has(name)) return {};
    const auto parsed = parse(*get(name));
    if (!parsed) return bad_input(fail("{}: {}", name, parsed.error().message));
    target = static_cast<T>(*parsed);
    return {};
  }

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

/// A `parse` for Arguments::read().
inline auto count_within(uint64_t least, uint64_t most = UINT64_MAX) {
  return [=](std::string_view text) { return parse_count(text, least, most); };
}

Result<> first_failure(std::initializer_list<Result<>> results);

/// A subcommand as data, so that the parser, the man pages and shell completion share one description.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  /// Gives the exit status. An error is printed as one line, and gives its status_of().
  std::function<Result<int>(const Arguments&)> run;
  std::vector<Command> subcommands;
  std::string details;  ///< Follows the options in the help.
};

std::vector<Command> all_commands();
/// `verbena` itself, with all_commands() below it.
Command root_command();

/// A command and the words that lead to it, such as "verbena cast send".
struct NamedCommand {
  std::string words;
  const Command* command = nullptr;
};

/// `root` first, then every command below it.
std::vector<NamedCommand> list_commands(const Command& root);

}  // namespace verbena::tools
