#pragma once

#include <string>
#include <vector>

#include "input.hpp"
#include "sim/input/input.hpp"

namespace verbena::fuzz {

/// Reads the text as a file called `name`, followed by the files that it refers to. A line of "%%" parts
/// them.
inline void parse_text(std::string_view rest, const std::string& name) {
  constexpr std::string_view kDivider = "\n%%\n";
  const auto next_document = [&] {
    const size_t end = std::min(rest.find(kDivider), rest.size());
    std::string document(rest.substr(0, end));
    rest.remove_prefix(std::min(end + kDivider.size(), rest.size()));
    return document;
  };
  const auto parsed =
      sim::parse_input({name, next_document()}, {},
                       [&](const std::string&) -> Result<std::string> { return next_document(); });
  if (parsed) return;
  const std::string& message = parsed.error().message;
  require(!message.empty() && message.find_first_of("\n\033") == std::string::npos,
          "an error is one plain line");
}

inline void parse_documents(Input& input, const std::string& name) { parse_text(input.text(), name); }

/// The input holds only the files that `scenario` names.
inline void parse_named_files(Input& input, const std::string& scenario) {
  parse_text(scenario + "\n%%\n" + std::string(input.text()), "scenario.toml");
}

}  // namespace verbena::fuzz
