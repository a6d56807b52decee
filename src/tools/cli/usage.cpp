#include "tools/cli/usage.hpp"

#include <algorithm>

#include "sim/input/text.hpp"

namespace verbena::tools {
namespace {

std::vector<std::string> subcommand_names(const Command& command) {
  std::vector<std::string> names(command.subcommands.size());
  std::ranges::transform(command.subcommands, names.begin(), &Command::name);
  return names;
}

bool has_option(const Command& command, const std::string& name) {
  return name.starts_with('-') && std::ranges::count(command.options, name, &Option::name) > 0;
}

/// Every option has them, so they would make unlike names seem close.
std::string without_dashes(std::string name) { return name.erase(0, name.find_first_not_of('-')); }

Failure stray_option(const NamedCommand& named, const std::string& name) {
  if (has_option(*named.command, name)) return misuse(named, name + " goes before the --");
  for (const NamedCommand& below : list_commands(*named.command)) {
    if (has_option(*below.command, name)) return misuse(named, name + " goes after the name of its command");
  }
  std::vector<std::string> names{"help"};
  for (const Option& option : named.command->options) {
    if (!option.is_positional()) names.push_back(without_dashes(option.name));
  }
  const auto meant = sim::closest(without_dashes(name), names);
  if (meant) return fail("there is no option {}; did you mean --{}?", name, *meant);
  return misuse(named, "there is no option " + name);
}

}  // namespace

Failure misuse(const NamedCommand& named, std::string_view mistake) {
  return fail("{}; see `{} --help`", mistake, named.words);
}

Failure missing_command(const NamedCommand& named) {
  return misuse(named, fmt::format("name a command ({})", sim::join(subcommand_names(*named.command), ", ")));
}

Failure stray_word(const NamedCommand& named, const std::string& word) {
  if (word.size() > 1 && word.starts_with('-')) return stray_option(named, word.substr(0, word.find('=')));
  const std::vector<std::string> names = subcommand_names(*named.command);
  if (names.empty()) return misuse(named, fmt::format("'{}' is one argument too many", word));
  if (const auto meant = sim::closest(word, names)) {
    return fail("there is no command '{}'; did you mean `{} {}`?", word, named.words, *meant);
  }
  return fail("there is no command '{}'; {}", word, missing_command(named).value().message);
}

Result<std::string> checked_word(const Command& command, const Option& option, const std::string& word) {
  if (option.is_positional()) return word;
  if (option.is_flag()) {
    const auto on = sim::parse_flag(word);
    if (!on) return fail("{}: {}", option.name, on.error().message);
    return *on ? "1" : "0";
  }
  // Otherwise `--pcap --explain` would write a file of that name.
  if (word == "--" || has_option(command, word)) {
    return fail("{0} lacks its value; write {0} {1} before {2}", option.name, option.value, word);
  }
  if (word.empty() && (option.value == "DIR" || option.value == "FILE")) {
    return fail("{}: the name is empty", option.name);
  }
  return word;
}

}  // namespace verbena::tools
