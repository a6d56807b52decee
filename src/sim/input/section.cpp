#include "sim/input/section.hpp"

namespace verbena::sim {
namespace {

const Node kEmptyTable;

std::string child_path(const std::string& path, std::string_view key) {
  return path.empty() || key.empty() ? path + std::string(key) : fmt::format("{}.{}", path, key);
}

Result<> append_nodes(std::string_view text, const Topology& topology, std::vector<NodeId>& nodes) {
  for (const std::string_view range : split(text, ", \t")) {
    const size_t dash = range.find('-');
    const auto first = parse_count(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_count(range.substr(dash + 1));
    if (!first || !last || *last < *first) return fail("'{}' is neither a node nor a range like 0-15", range);
    if (auto exists = check_node(topology, *last); !exists) return exists;
    for (uint64_t node = *first; node <= *last; ++node) nodes.push_back(node);
    if (nodes.size() > topology.nodes.size()) return fail("'{}' names a node that is already listed", range);
  }
  return {};
}

void collect_unknown(const Node& node, const std::string& path, const Reading& reading,
                     std::vector<UnknownKey>& unknown) {
  const auto known = reading.known_keys.find(&node);
  for (const Node& child : node.children) {
    if (known != reading.known_keys.end() && std::ranges::count(known->second, child.key) == 0) {
      unknown.push_back({&child, child_path(path, child.key), known->second});
    } else {
      collect_unknown(child, child_path(path, child.key), reading, unknown);
    }
  }
}

}  // namespace

Section::Section(const Node& table, std::string path, Reading& reading)
    : table_(&table), path_(std::move(path)), reading_(&reading) {
  reading.known_keys[table_];
}

std::string Section::path_of(std::string_view key) const { return child_path(path_, key); }

std::string Section::where(std::string_view key) const {
  const Node* node = table_->find(key);
  return (node != nullptr ? node : table_)->where;
}

const Node* Section::find(std::string_view key) {
  std::vector<std::string>& known = reading_->known_keys[table_];
  if (std::ranges::count(known, key) == 0) known.emplace_back(key);
  return table_->find(key);
}

void Section::adopt(const Error& error) {
  if (ok()) reading_->result = Failure(error);
}

void Section::complain(std::string_view key, std::string_view message) {
  const std::string path = path_of(key);
  adopt(fail_at(where(key), path.empty() ? std::string(message) : fmt::format("{}: {}", path, message))
            .value());
}

void Section::require(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (has(key)) continue;
    for (const Node& child : table_->children) {
      if (key.size() > 2 && closest(child.key, {{std::string(key)}})) {
        complain(child.key, fmt::format("'{}' is missing; is this a misspelling of it?", key));
      }
    }
    complain("", fmt::format("'{}' is missing", key));
  }
}

bool Section::read_text(std::string_view key, const std::function<Result<>(std::string_view)>& take) {
  const Node* node = find(key);
  if (node == nullptr || !ok()) return false;
  const Result<> taken = node->kind == Node::Kind::kValue
                             ? take(node->text)
                             : fail("{} is a list or a table, not a single value", value_text(*node));
  if (!taken) complain(key, taken.error().message);
  if (taken && reading_->after_each_value) reading_->after_each_value(*node, path_of(key));
  return taken.has_value();
}

bool Section::text(std::string_view key, std::string& target) {
  return read(key, target, [](std::string_view text) { return Result<std::string_view>(text); });
}

Result<uint64_t> Section::parse_size_within(std::string_view text, uint64_t least, uint64_t most) {
  auto size = parse_size(text);
  if (!size || (*size >= least && *size <= most)) return size;
  return fail("'{}' is not a size from {} to {} bytes", text, least, most);
}

Result<size_t> Section::parse_choice(std::string_view text, const std::vector<std::string>& names) {
  const auto fold = [](unsigned char letter) { return letter == '_' ? '-' : std::tolower(letter); };
  for (size_t index = 0; index < names.size(); ++index) {
    if (std::ranges::equal(trim(text), names[index], {}, fold, fold)) return index;
  }
  return fail("'{}' is not one of {}", text, join(names, ", "));
}

bool Section::nodes(std::string_view key, std::vector<NodeId>& target, const Topology& topology) {
  const Node* node = find(key);
  if (node == nullptr || !ok()) return false;
  std::string text = node->text;
  for (const Node& entry : node->children) text += " " + value_text(entry);
  target.clear();
  if (const auto listed = append_nodes(text, topology, target); !listed)
    complain(key, listed.error().message);
  if (target.empty() || node->kind == Node::Kind::kTable)
    complain(key, "list at least one node, like [0, \"4-7\"]");
  if (ok() && reading_->after_each_value) reading_->after_each_value(*node, path_of(key));
  return ok();
}

bool Section::hosts(std::string_view key, std::vector<NodeId>& target, const Topology& topology) {
  if (!nodes(key, target, topology)) return false;
  for (const NodeId node : target) {
    if (const auto valid = check_host(topology, node); !valid) complain(key, valid.error().message);
  }
  return ok();
}

bool Section::host(std::string_view key, NodeId& target, const Topology& topology) {
  return read(key, target, [&](std::string_view text) {
    return parse_whole(text, 0, topology.nodes.size() - 1).and_then([&](uint64_t node) {
      return check_host(topology, node).map([&] { return node; });
    });
  });
}

Section Section::section(std::string_view key) {
  const Node* node = find(key);
  const bool table = node != nullptr && node->kind == Node::Kind::kTable;
  if (node != nullptr && !table) {
    complain(key,
             fmt::format("'{}' is not a table; write [{}] and its keys", value_text(*node), path_of(key)));
  }
  return {table ? *node : kEmptyTable, path_of(key), *reading_};
}

std::vector<Section> Section::sections(std::string_view key) {
  const Node* node = find(key);
  if (node == nullptr || (node->kind == Node::Kind::kTable && node->children.empty())) return {};
  if (node->kind != Node::Kind::kList) return {section(key)};
  std::vector<Section> entries;
  for (const Node& entry : node->children) {
    if (entry.kind != Node::Kind::kTable)
      complain(key, fmt::format("'{}' is not a table", value_text(entry)));
    entries.emplace_back(entry, path_of(key), *reading_);
  }
  return entries;
}

void Section::read_checked(const std::function<void()>& read, const std::function<Result<>()>& check) {
  const auto complaint = [&] {
    const Result<> checked = check();
    return checked ? std::string() : checked.error().message;
  };
  // What is wrong before any value is read is the fault of none of them.
  std::string latest = ok() ? complaint() : "";
  std::optional<Error> fault;
  const auto outer =
      std::exchange(reading_->after_each_value, [&](const Node& value, const std::string& path) {
        if (std::string now = complaint(); now != latest) {
          latest = std::move(now);
          fault = fail_at(value.where, fmt::format("{} = {}: {}", path, value_text(value), latest)).value();
        }
      });
  read();
  reading_->after_each_value = outer;
  const std::string last = ok() ? complaint() : "";
  if (last.empty()) return;
  if (fault && last == latest) adopt(*fault);
  complain("", last);
}

std::vector<UnknownKey> unknown_keys(const Node& document, const Reading& reading) {
  std::vector<UnknownKey> unknown;
  collect_unknown(document, "", reading, unknown);
  return unknown;
}

Result<> finish(const Node& document, const Reading& reading) {
  if (!reading.result) return reading.result;
  for (const UnknownKey& key : unknown_keys(document, reading)) {
    const auto meant = closest(key.node->key, key.known);
    return fail_at(key.node->where, fmt::format("there is no key '{}'; {}", key.path,
                                                meant ? fmt::format("did you mean '{}'?", *meant)
                                                      : "the keys here are " + join(key.known, ", ")));
  }
  return {};
}

}  // namespace verbena::sim
