// The only file that sees toml++.

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "sim/input/document.hpp"

namespace verbena::sim {
namespace {

constexpr int kMaxDepth = 16;
constexpr std::string_view kTooDeep = "tables and lists are nested too deeply";

std::string scalar_text(const toml::node& value) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* whole = value.as_integer()) return std::to_string(whole->get());
  if (const auto* number = value.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* flag = value.as_boolean()) return flag->get() ? "true" : "false";
  std::ostringstream date;
  date << toml::toml_formatter(value);
  return date.str();
}

Result<Node> to_node(const toml::node& value, std::string_view key, const std::string& file, int depth) {
  Node node{.key = std::string(key), .where = fmt::format("{}:{}", file, value.source().begin.line)};
  if (depth > kMaxDepth) return fail_at(node.where, kTooDeep);
  std::vector<std::pair<std::string_view, const toml::node*>> children;
  if (const auto* table = value.as_table()) {
    for (const auto& [name, child] : *table) children.emplace_back(name.str(), &child);
    std::stable_sort(children.begin(), children.end(), [](const auto& one, const auto& other) {
      return one.second->source().begin < other.second->source().begin;
    });
  } else if (const auto* list = value.as_array()) {
    node.kind = Node::Kind::kList;
    for (const toml::node& child : *list) children.emplace_back("", &child);
  } else {
    node.kind = Node::Kind::kValue;
    node.text = scalar_text(value);
  }
  for (const auto& [name, child] : children) {
    auto converted = to_node(*child, name, file, depth + 1);
    if (!converted) return converted;
    node.children.push_back(std::move(*converted));
  }
  return node;
}

/// toml++ limits the nesting of values, but recurses without limit on the parts of a dotted key.
Result<> check_dotted_keys(const std::string& file, std::string_view plain) {
  constexpr size_t kMaxDots = 1000;
  size_t line = 1;
  size_t dots = 0;
  for (const char letter : plain) {
    if (letter == '\n') ++line;
    if (letter == '\n' || letter == ',') dots = 0;
    if (letter == '.' && ++dots > kMaxDots) return fail_at(fmt::format("{}:{}", file, line), kTooDeep);
  }
  return {};
}

Failure syntax_error(const std::string& file, const std::string& plain, const toml::parse_error& error) {
  std::istringstream lines(plain);
  std::string line;
  for (size_t number = 0; number < error.source().begin.line; ++number) std::getline(lines, line);
  const bool bare_value = line.find('=') != std::string::npos && line.find('"') == std::string::npos;
  return fail_at(
      fmt::format("{}:{}", file, error.source().begin.line),
      fmt::format("'{}' is not TOML: {}{}", trim(line), error.description(),
                  bare_value ? " (a word, or a value with a unit, needs quotes: \"100Gbps\")" : ""));
}

}  // namespace

Result<Node> parse_toml(const Text& text) {
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  if (const auto shallow = check_dotted_keys(text.name, *plain); !shallow) return failure_of(shallow);
  try {
    return to_node(toml::parse(*plain), "", text.name, 0);
  } catch (const toml::parse_error& error) {
    return syntax_error(text.name, *plain, error);
  }
}

}  // namespace verbena::sim
