#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/input/text.hpp"

// Keys and values with the place that each came from, whatever the format.
namespace verbena::sim {

struct Node {
  enum class Kind : uint8_t { kValue, kList, kTable };

  Kind kind = Kind::kTable;
  std::string key;    ///< Within its table.
  std::string text;   ///< Of a value, whether it was written as a string, a number or a flag.
  std::string where;  ///< "file:line", or the option that gave it.
  std::vector<Node> children;

  const Node* find(std::string_view wanted) const;
};

/// One KEY=VALUE. A key is a dotted path, in which a number picks an entry of a list, from 1.
struct Setting {
  std::string key;
  std::string value;  ///< Bare text, or a TOML string, list or inline table.
  std::string where;
};

/// A table, with its keys in the order of the file.
Result<Node> parse_toml(const Text& text);
/// `option` is the one that gave `assignment`, such as "--set".
Result<Setting> parse_setting(std::string_view option, std::string_view assignment);
/// The settings that a table of overrides stands for: one for each value, list or empty table in it, at any
/// depth.
std::vector<Setting> settings_in(const Node& table);
/// "key=value" for each.
std::vector<std::string> assignments(const std::vector<Setting>& settings);
/// As a Setting holds it.
std::string value_text(const Node& node);

Result<> apply(const Setting& setting, Node& document);

}  // namespace verbena::sim
