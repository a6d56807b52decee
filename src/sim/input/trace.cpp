#include <algorithm>
#include "sim/input/loader.hpp"

namespace verbena::sim {
namespace {

using Range = std::pair<uint64_t, uint64_t>;

/// "3" or "3-7".
std::optional<Range> parse_range(std::string_view text) {
  const size_t dash = text.find('-');
  const auto first = parse_count(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : parse_count(text.substr(dash + 1));
  return first && last && *first <= *last ? std::optional(Range(*first, *last)) : std::nullopt;
}

bool means_all(std::string_view word) { return Section::parse_choice(word, {"all"}).has_value(); }

Result<> add_flows(std::string_view word, TraceSettings& trace) {
  const auto range = means_all(word) ? Range(1, 0) : parse_range(word);
  if (!range) return fail("'{}' is neither \"all\", a flow's number nor a range like 1-16", word);
  if (range->first == 0) return fail("flows are numbered from 1, as in flows.csv");
  trace.flows.emplace_back(range->first - 1, means_all(word) ? TraceSettings::kLastFlow : range->second - 1);
  return {};
}

/// "all", NODES, NODES->NODES or NODES:PORTS.
Result<> add_ports(std::string_view word, const Topology& topology, std::vector<bool>& chosen) {
  constexpr Range kAny(0, UINT64_MAX);
  const size_t arrow = word.find("->");
  const size_t colon = word.find(':');
  const auto nodes = means_all(word) ? kAny : parse_range(word.substr(0, std::min(arrow, colon)));
  const auto peers = arrow == std::string_view::npos ? kAny : parse_range(word.substr(arrow + 2));
  const auto indices = colon == std::string_view::npos ? kAny : parse_range(word.substr(colon + 1));
  if (!nodes || !peers || !indices) {
    return fail(
        R"('{}' is none of "all", nodes like "17-18", a direction like "17->0" and a port like "17:3")",
        word);
  }
  const auto within = [](Range range, uint64_t value) {
    return range.first <= value && value <= range.second;
  };
  std::vector<uint32_t> port_counts(topology.nodes.size());
  bool found = false;
  for (size_t port = 0; port < chosen.size(); ++port) {
    const Link& link = topology.links[port / 2];
    const NodeId node = port % 2 == 0 ? link.a : link.b;
    const uint32_t index = port_counts[node]++;
    if (within(*nodes, node) && within(*peers, link.a + link.b - node) && within(*indices, index)) {
      chosen[port] = found = true;
    }
  }
  return found ? Result<>() : fail("the topology has no port '{}'", word);
}

/// Gives `add` each word of a value, or of a list of values.
void read_words(Section& section, std::string_view key,
                const std::function<Result<>(std::string_view)>& add) {
  const Node* node = section.find(key);
  if (node == nullptr || !section.ok()) return;
  if (node->kind == Node::Kind::kTable) return section.complain(key, "give a list, or \"all\"");
  std::string text = node->text;
  for (const Node& entry : node->children) text += " " + value_text(entry);
  for (const std::string_view word : split(text, ", \t")) {
    if (const auto added = add(word); !added) return section.complain(key, added.error().message);
  }
}

}  // namespace

void read_trace(Section section, const Loader& loader) {
  TraceSettings& trace = loader.scenario().trace;
  std::vector<bool> ports(2 * loader.topology().links.size());
  read_words(section, "flows", [&](std::string_view word) { return add_flows(word, trace); });
  read_words(section, "ports",
             [&](std::string_view word) { return add_ports(word, loader.topology(), ports); });
  for (uint32_t port = 0; port < ports.size(); ++port) {
    if (ports[port]) trace.ports.push_back(port);
  }
  if (section.duration("interval", trace.interval) &&
      (trace.interval <= Duration(0) || trace.interval > kMaxTime)) {
    section.complain("interval", "it must be from 1 ns to 24 hours");
  }
}

}  // namespace verbena::sim
