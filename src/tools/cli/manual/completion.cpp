#include <algorithm>

#include "sim/input/text.hpp"
#include "tools/cli/manual/manual.hpp"

namespace verbena::tools {
namespace {

// The first function is generated. It sets `children`, `options` and `choices`, which are those of the
// command's argument or, with `takes_value`, of the option that is the previous word. `argument` names the
// former.
constexpr const char* kCompletionScript = R"(# bash completion for verbena

_verbena_describe() {{
  children='' options='' argument='' choices='' takes_value=''
  case $1 in
{}  esac
}}

_verbena() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} path=verbena previous='' word index
  local children options argument choices takes_value
  for ((index = 1; index <= COMP_CWORD; index++)); do
    word=${{COMP_WORDS[index]}}
    _verbena_describe "$path" "$previous"
    # Bash makes words of the = in --link=udp and of the : in request:1.
    if [[ $word == [=:] ]]; then
      ((index < COMP_CWORD)) || current=''
      [[ -n $takes_value ]] || previous=$word
    elif [[ $argument == PROGRAM && -z $takes_value && $previous != [=:] && ($previous == -- || $word != -*) ]]; then
      # The rest is another program's command line.
      declare -F _command_offset >/dev/null && _command_offset "$index"
      return
    else
      [[ $index -lt $COMP_CWORD && " $children " == *" $word "* ]] && path+=" $word"
      previous=$word
    fi
  done
  if [[ -z $takes_value ]]; then
    choices+=$children
    [[ $current == -* ]] && choices="$options --help"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
  if [[ $argument == FILE && -z $takes_value && $current != -* && ${{#COMPREPLY[@]}} -gt 0 ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${{#COMPREPLY[@]}}" COMPREPLY < <(compgen -f -- "$current")
  fi
}}

complete -o default -F _verbena verbena
)";

/// "auto|shm|udp" lists an option's values, where "FILE" only names one.
std::string choices_of(const Option& option) {
  if (option.choices != nullptr) return sim::join(option.choices(), " ");
  std::string choices = option.value.find('|') == std::string::npos ? "" : option.value;
  std::replace(choices.begin(), choices.end(), '|', ' ');
  return choices;
}

std::string completion_case(const NamedCommand& named) {
  std::string children, options, argument, values;
  for (const Command& child : named.command->subcommands) children += " " + child.name;
  for (const Option& option : named.command->options) {
    if (option.is_positional()) {
      argument = fmt::format(" argument={} choices='{}'", option.name, choices_of(option));
      continue;
    }
    options += " " + option.name;
    if (option.is_flag()) continue;
    values +=
        fmt::format("      [[ $2 == {} ]] && takes_value=1 choices='{}'\n", option.name, choices_of(option));
  }
  return fmt::format("    '{}')\n      children='{}' options='{}'{}\n{}      ;;\n", named.words, children,
                     options, argument, values);
}

}  // namespace

std::string bash_completion(const Command& root) {
  std::string cases;
  for (const NamedCommand& named : list_commands(root)) cases += completion_case(named);
  return fmt::format(fmt::runtime(kCompletionScript), cases);
}

}  // namespace verbena::tools
