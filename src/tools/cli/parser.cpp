#include "tools/cli/parser.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "core/base/version.hpp"
#include "tools/cli/usage.hpp"

namespace verbena::tools {
namespace {

/// CLI11 takes a word in brackets for a list. This goes before such a word, to keep it whole.
constexpr char kShield = '\1';

std::vector<std::string> shielded_in_reverse(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word.starts_with('[') || word.starts_with(kShield)) word.insert(word.begin(), kShield);
  }
  std::reverse(words.begin(), words.end());
  return words;
}

std::vector<std::string> unshielded(std::vector<std::string> words) {
  for (std::string& word : words) word.erase(0, word.starts_with(kShield) ? 1 : 0);
  return words;
}

void declare_option(CLI::App& app, const Option& option) {
  if (option.name == "--version") {
    app.set_version_flag(option.name, fmt::format("verbena {}", version()))->description(option.help);
  } else if (option.is_flag()) {
    app.add_flag(option.name)->description(option.help);
  } else {
    CLI::Option& added = *app.add_option(option.name)->description(option.help);
    added.type_name(option.value)->required(option.required);
    if (!option.is_positional()) {
      added.multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    } else if (option.repeated) {
      added.expected(1, -1)->allow_extra_args();
      app.positionals_at_end();
    }
  }
}

void declare(CLI::App& app, const Command& command) {
  app.footer(command.details);
  for (const Option& option : command.options) declare_option(app, option);
  for (const Command& child : command.subcommands)
    declare(*app.add_subcommand(child.name, child.summary), child);
  // Without a limit, an argument that is also a command's name would start that command.
  app.require_subcommand(0, 1);
}

struct Level {
  NamedCommand named;
  const CLI::App* app = nullptr;
};

/// The commands that the line named, from the root on.
std::vector<Level> levels_named(const CLI::App& root_app, const Command& root) {
  std::vector<Level> levels{{{root.name, &root}, &root_app}};
  while (!levels.back().app->get_subcommands().empty()) {
    const auto [parent, parent_app] = levels.back();
    const CLI::App* app = parent_app->get_subcommands().front();
    const Command& child = *std::ranges::find(parent.command->subcommands, app->get_name(), &Command::name);
    levels.push_back({{parent.words + " " + child.name, &child}, app});
  }
  return levels;
}

/// A stray word comes first, since it is often why something else seems to be missing.
Failure explain_parse_error(const std::vector<Level>& levels, const CLI::ParseError& error) {
  for (const Level& level : levels) {
    std::vector<std::string> strays = unshielded(level.app->remaining());
    std::erase(strays, "--");
    if (!strays.empty()) return stray_word(level.named, strays.front());
  }
  return misuse(levels.back().named, error.what());
}

Result<Arguments> arguments_of(const Level& level) {
  const Command& command = *level.named.command;
  std::map<std::string, std::vector<std::string>> values;
  for (const Option& option : command.options) {
    for (const std::string& word : unshielded(level.app->get_option(option.name)->results())) {
      const auto value = checked_word(command, option, word);
      if (!value) return failure_of(value);
      values[option.name].push_back(*value);
    }
  }
  return Arguments(std::move(values));
}

}  // namespace

Result<std::optional<Invocation>> parse_command_line(const Command& root, std::vector<std::string> words) {
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  CLI::App app(root.summary, root.name);
  declare(app, root);
  try {
    app.parse(shielded_in_reverse(std::move(words)));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return explain_parse_error(levels_named(app, root), error);
  }
  const Level last = levels_named(app, root).back();
  if (!last.named.command->subcommands.empty()) return missing_command(last.named);
  return arguments_of(last).map([&](Arguments arguments) {
    return std::optional(Invocation{last.named.command, std::move(arguments)});
  });
}

}  // namespace verbena::tools
