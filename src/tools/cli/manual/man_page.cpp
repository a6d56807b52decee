#include <algorithm>

#include "core/base/version.hpp"
#include "tools/cli/manual/manual.hpp"

namespace verbena::tools {
namespace {

constexpr std::pair<const char*, const char*> kStatuses[] = {
    {"0", "Success"},
    {"1", "The job failed"},
    {"2", "Bad usage or bad input"},
    {"3", "A simulation wrote its results, but flows or programs failed, or it deadlocked"},
    {"126, 127",
     "verbena run cannot execute its program, or cannot find it. Otherwise it gives the program's status"},
    {"128 + N", "Signal N ended the command"}};

/// Text that roff prints as it stands.
std::string roff(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool starts_line = escaped.empty() || escaped.back() == '\n';
    if (starts_line && (letter == '.' || letter == '\'')) escaped += "\\&";
    if (letter == '\n') escaped += "\n.br";
    if (letter == '-' || letter == '\\') escaped += '\\';
    escaped += letter == '\\' ? 'e' : letter;
  }
  return escaped;
}

std::string roff_option(const Option& option) {
  if (option.is_positional()) {
    return fmt::format("\\fI{}\\fR{}", roff(option.name), option.repeated ? "..." : "");
  }
  const std::string name = fmt::format("\\fB{}\\fR", roff(option.name));
  return option.is_flag() ? name : fmt::format("{} \\fI{}\\fR", name, roff(option.value));
}

std::string synopsis(const NamedCommand& named) {
  std::string text = fmt::format(".SH SYNOPSIS\n.B {}\n", roff(named.words));
  if (!named.command->subcommands.empty()) text += "\\fICOMMAND\\fR ...\n";
  std::vector<Option> options = named.command->options;
  std::stable_partition(options.begin(), options.end(),
                        [](const Option& each) { return !each.is_positional(); });
  for (const Option& option : options) {
    text += option.required ? roff_option(option) + "\n" : fmt::format("[{}]\n", roff_option(option));
  }
  return text;
}

}  // namespace

std::string page_name(std::string words) {
  std::replace(words.begin(), words.end(), ' ', '-');
  return words;
}

std::string man_page(const NamedCommand& named) {
  const Command& command = *named.command;
  const std::string name = roff(page_name(named.words));
  std::string page = fmt::format(".TH {0} 1 \"\" \"Verbena {1}\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n{3}",
                                 name, version(), roff(command.summary), synopsis(named));
  if (!command.details.empty()) page += fmt::format(".SH DESCRIPTION\n{}\n", roff(command.details));
  if (!command.options.empty()) page += ".SH OPTIONS\n";
  for (const Option& option : command.options) {
    page += fmt::format(".TP\n{}\n{}\n", roff_option(option), roff(option.help));
  }
  if (!command.subcommands.empty()) page += ".SH COMMANDS\n";
  for (const Command& child : command.subcommands) {
    page += fmt::format(".TP\n.BR {}\\-{} (1)\n{}\n", name, roff(child.name), roff(child.summary));
  }
  if (named.words == command.name) {
    page += ".SH EXIT STATUS\n";
    for (const auto& [status, meaning] : kStatuses)
      page += fmt::format(".TP\n{}\n{}\n", status, roff(meaning));
  } else {
    page += fmt::format(".SH SEE ALSO\n.BR {} (1)\n",
                        roff(page_name(named.words.substr(0, named.words.rfind(' ')))));
  }
  return page;
}

}  // namespace verbena::tools
