#include "sim/input/document.hpp"

#include <algorithm>

#include "core/base/units.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kMaxKeyParts = 16;

bool looks_like_toml(std::string_view value) { return value.find_first_of("[{\"'") == 0; }

std::string toml_string(std::string_view text) {
  std::string out = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    out += code < ' ' || code == 0x7f || letter == '"' || letter == '\\' ? fmt::format("\\u{:04x}", code)
                                                                         : std::string(1, letter);
  }
  return out + '"';
}

std::string toml_text(const Node& node) {
  if (node.kind == Node::Kind::kValue) {
    const auto count = parse_count(node.text, 0, INT64_MAX);
    return count && std::to_string(*count) == node.text ? node.text : toml_string(node.text);
  }
  const bool table = node.kind == Node::Kind::kTable;
  std::vector<std::string> parts;
  parts.reserve(node.children.size());
  for (const Node& child : node.children) {
    parts.push_back((table ? toml_string(child.key) + " = " : "") + toml_text(child));
  }
  return table ? "{" + join(parts, ", ") + "}" : "[" + join(parts, ", ") + "]";
}

void move_to(Node& node, const std::string& where) {
  node.where = where;
  for (Node& child : node.children) move_to(child, where);
}

Result<Node> value_of(const Setting& setting) {
  if (!looks_like_toml(setting.value)) return Node{Node::Kind::kValue, "", setting.value, setting.where};
  auto table = parse_toml({setting.where, "value = " + setting.value});
  if (!table) return table;
  move_to(*table, setting.where);
  return std::move(table->children.front());
}

Result<Node*> descend(Node& parent, std::string_view part, const Setting& setting) {
  if (parent.kind == Node::Kind::kValue)
    return fail("'{}' is a value, and has no key '{}'", parent.key, part);
  if (parent.kind == Node::Kind::kTable) {
    if (const Node* child = parent.find(part)) return &parent.children[child - parent.children.data()];
    return &parent.children.emplace_back(Node{.key = std::string(part), .where = setting.where});
  }
  const size_t size = parent.children.size();
  if (const auto number = parse_count(part, 1, size)) return &parent.children[*number - 1];
  if (size == 1 && !parse_count(part)) return descend(parent.children.front(), part, setting);
  return fail("'{0}' is a list of {1}; pick an entry by its number from 1, as in {0}.1", parent.key, size);
}

void collect_settings(const Node& table, const std::string& prefix, std::vector<Setting>& settings) {
  for (const Node& child : table.children) {
    if (child.kind == Node::Kind::kTable && !child.children.empty()) {
      collect_settings(child, prefix + child.key + ".", settings);
    } else {
      settings.push_back({prefix + child.key, value_text(child), child.where});
    }
  }
}

}  // namespace

const Node* Node::find(std::string_view wanted) const {
  const auto found =
      std::find_if(children.begin(), children.end(), [&](const Node& child) { return child.key == wanted; });
  return found == children.end() ? nullptr : &*found;
}

Result<Setting> parse_setting(std::string_view option, std::string_view assignment) {
  const std::string where = fmt::format("{} {}", option, assignment);
  const size_t equals = assignment.find('=');
  const std::string_view key = trim(assignment.substr(0, equals));
  if (equals == std::string_view::npos || key.empty()) return fail_at(where, "write it as KEY=VALUE");
  return Setting{std::string(key), std::string(trim(assignment.substr(equals + 1))), where};
}

std::vector<Setting> settings_in(const Node& table) {
  std::vector<Setting> settings;
  collect_settings(table, "", settings);
  return settings;
}

std::vector<std::string> assignments(const std::vector<Setting>& settings) {
  std::vector<std::string> texts;
  texts.reserve(settings.size());
  for (const Setting& setting : settings) texts.push_back(setting.key + "=" + setting.value);
  return texts;
}

std::string value_text(const Node& node) {
  return node.kind == Node::Kind::kValue && !looks_like_toml(node.text) ? node.text : toml_text(node);
}

Result<> apply(const Setting& setting, Node& document) {
  const std::vector<std::string_view> parts = split(setting.key, ".");
  if (parts.empty() || parts.size() > kMaxKeyParts) {
    return fail_at(setting.where, fmt::format("'{}' is not a key", setting.key));
  }
  auto value = value_of(setting);
  if (!value) return failure_of(value);
  Node* node = &document;
  for (const std::string_view part : parts) {
    const auto child = descend(*node, part, setting);
    if (!child) return fail_at(setting.where, child.error().message);
    node = *child;
  }
  value->key = node->key;
  *node = std::move(*value);
  return {};
}

}  // namespace verbena::sim
