#include "sim/input/ns3/tables.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/units.hpp"
#include "sim/input/columns.hpp"

namespace verbena::sim {
namespace {

using Layout = std::vector<std::string> Dialect::*;

Result<Duration> parse_seconds(std::string_view text) { return parse_time_in(text, std::chrono::seconds(1)); }

/// The dialect whose `layout` has the shape of the row.
Result<const Dialect*> dialect_of_row(const Row& row, Layout layout) {
  const auto cells = cells_of(row.text);
  if (!cells) return failure_of(cells);
  const Dialect* fitting = nullptr;
  std::vector<std::string> choices;
  for (const Dialect& dialect : dialects()) {
    const std::vector<std::string>& names = dialect.*layout;
    if (names.empty()) continue;
    choices.push_back(fmt::format("{} in {}", names.size(), dialect.name));
    if (names.size() != cells->size()) continue;
    if (fitting == nullptr || (names.back() == "gpu") != starts_as_number(cells->back())) fitting = &dialect;
  }
  if (fitting != nullptr) return fitting;
  return fail("'{}' has {} values, and needs {} ({})", row.text, cells->size(), join(choices, ", "),
              join(dialects().front().*layout, ", "));
}

Result<Link> parse_link(const Row& row, const Topology& topology) {
  static const std::string names[] = {"node", "other node", "rate", "delay", "loss"};
  Columns columns(row, names);
  Link link;
  columns.count("node", link.a, 0, UINT32_MAX);
  columns.count("other node", link.b, 0, UINT32_MAX);
  columns.read("rate", link.properties.rate, parse_bit_rate);
  columns.read("delay", link.properties.delay, parse_seconds);
  columns.read("loss", link.properties.loss, parse_fraction);
  return columns.result().and_then([&] { return check_link(topology, link); }).map([&] { return link; });
}

/// DCQCN's fork also has six columns, and ends with two times where HPCC has the bytes and the start.
bool ends_with_two_times(const Columns& columns) {
  const std::string* bytes = columns.find("bytes");
  if (bytes == nullptr || columns.find("port") == nullptr || bytes->find('.') == std::string::npos)
    return false;
  return parse_number(*bytes).value_or(INFINITY) <= parse_number(*columns.find("start time")).value_or(0);
}

Result<Flow> parse_flow(const Row& row, const Dialect& dialect, const Topology& topology) {
  Columns columns(row, dialect.flow_columns);
  if (ends_with_two_times(columns)) {
    return fail(
        "'{}' is a row of the DCQCN fork (ns3-rdma), with packets, a start and a stop time; write it as: {}",
        row.text, join(dialect.flow_columns, ", "));
  }
  Flow flow;
  columns.count("source", flow.source, 0, UINT32_MAX);
  columns.count("destination", flow.destination, 0, UINT32_MAX);
  columns.count("priority", flow.priority, 0, kPriorities - 1);
  columns.count("port", flow.destination_port, 0, UINT16_MAX);
  columns.read("bytes", flow.bytes, parse_size);
  columns.read("start time", flow.start, parse_seconds);
  return columns.result().and_then([&] { return check_flow(topology, flow); }).map([&] { return flow; });
}

/// Reads `count` rows, or without one, all. What follows them is notes, as in ns-3, but a row that would
/// parse earns a warning.
template <typename T, typename Parse>
Result<> read_counted(Rows& rows, std::optional<uint64_t> count, std::string_view noun,
                      std::vector<T>& entries, Warnings& warnings, Parse parse) {
  while (entries.size() < count.value_or(kMaxFlows + 1)) {
    const auto row = entries.empty() ? next_row_of_numbers(rows) : rows.next();
    if (!row && !count) return {};
    if (!row) {
      return fail_at(rows.where(),
                     fmt::format("the file ends after {} of the {} {} that its first line counts",
                                 entries.size(), *count, noun));
    }
    auto entry = parse(*row);
    if (!entry) return fail_at(rows.where(), entry.error().message);
    entries.push_back(*entry);
  }
  if (const auto row = rows.next(); count && row && parse(*row)) {
    warnings.push_back(fmt::format("{}: the first line counts {} {}, so the rows from here on are ignored",
                                   rows.where(), *count, noun));
  }
  return {};
}

/// The numbers may take several lines.
Result<std::vector<NodeId>> read_switches(Rows& rows, uint64_t count, Topology& topology) {
  std::vector<NodeId> switches;
  while (switches.size() < count) {
    const auto row = rows.next();
    if (!row) return fail("the file ends after {} of its {} switches", switches.size(), count);
    for (const std::string_view field : split(row->text, " \t\v\f,;\"")) {
      const auto node = parse_whole(field, 0, topology.nodes.size() - 1);
      if (switches.size() == count)
        return fail("'{}' does not fit the first line's count of {} switches", row->text, count);
      if (!node) return fail("switch {} of {}: {}", switches.size() + 1, count, node.error().message);
      if (!topology.is_host(*node)) return fail("switch {} is listed twice", *node);
      topology.nodes[*node] = NodeKind::kSwitch;
      switches.push_back(*node);
    }
  }
  return switches;
}

/// Gives the count of links.
Result<uint64_t> read_nodes(Rows& rows, TopologyFile& file) {
  const auto first = next_row_of_numbers(rows);
  if (!first)
    return fail("the file has no numbers, and should start with: {}",
                join(dialects().front().topology_header, ", "));
  const auto dialect = dialect_of_row(*first, &Dialect::topology_header);
  if (!dialect) return failure_of(dialect);
  file.dialect = *dialect;
  Columns header(*first, file.dialect->topology_header);
  uint64_t nodes = 1;
  uint64_t nvswitches = 0;
  uint64_t switches = 0;
  uint64_t links = 0;
  header.count("nodes", nodes, 1, kMaxNodes);
  header.count("NVSwitches", nvswitches, 0, nodes - 1);
  header.count("switches", switches, 0, nodes - 1 - nvswitches);
  header.count("links", links, 0, kMaxLinks);
  if (!header.result()) return failure_of(header.result());
  file.topology.nodes.assign(nodes, NodeKind::kHost);
  return read_switches(rows, nvswitches + switches, file.topology)
      .map([&](const std::vector<NodeId>& listed) {
        file.nvswitches.assign(listed.begin(), listed.begin() + static_cast<ptrdiff_t>(nvswitches));
        return links;
      });
}

/// Where rows give no port, each destination numbers its flows.
void number_ports(std::vector<Flow>& flows, const Topology& topology) {
  constexpr uint16_t kFirstPort = 100;
  std::vector<uint16_t> next(topology.nodes.size(), kFirstPort);
  for (Flow& flow : flows) flow.destination_port = next[flow.destination]++;
}

}  // namespace

std::vector<bool> find_leaves(const Topology& topology) {
  std::vector<bool> leaves(topology.nodes.size());
  for (const Link& link : topology.links) {
    if (topology.is_host(link.a) != topology.is_host(link.b))
      leaves[topology.is_host(link.a) ? link.b : link.a] = true;
  }
  return leaves;
}

Result<Duration> parse_time_in(std::string_view text, Duration unit) {
  const auto number = parse_number(text);
  if (!number) return parse_duration(text);
  const double nanoseconds = *number * static_cast<double>(unit.count());
  if (nanoseconds >= 0x1p62) return fail("'{}' is too large", text);
  return Duration(std::llround(nanoseconds));
}

Result<Rate> parse_bit_rate(std::string_view text) {
  const auto bits = parse_whole(text, 1, UINT64_MAX);
  return bits ? Rate{*bits} : parse_rate(text);
}

Result<TopologyFile> parse_ns3_topology(const Text& text, Warnings& warnings) {
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  TopologyFile file;
  const auto links = read_nodes(rows, file);
  if (!links) return fail_at(rows.where(), links.error().message);
  return read_counted(rows, *links, "links", file.topology.links, warnings,
                      [&](const Row& row) { return parse_link(row, file.topology); })
      .map([&] { return std::move(file); });
}

Result<FlowList> parse_ns3_flows(const Text& text, const Topology& topology, Warnings& warnings) {
  static const std::string names[] = {"the number of flows"};
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  const auto first = next_row_of_numbers(rows);
  if (!first)
    return fail_at(rows.where(), "the file has no numbers, and should start with the number of flows");
  std::optional<uint64_t> count;
  if (dialect_of_row(*first, &Dialect::flow_columns)) {
    rows = Rows(text.name, *plain);
  } else {
    Columns header(*first, names);
    header.count(names[0], count, 0, kMaxFlows);
    if (!header.result()) return fail_at(rows.where(), header.result().error().message);
  }

  FlowList list;
  const Dialect* dialect = nullptr;  // That of the first row holds for all.
  const auto read = read_counted(rows, count, "flows", list.flows, warnings, [&](const Row& row) {
    return (dialect != nullptr ? dialect : dialect_of_row(row, &Dialect::flow_columns))
        .and_then([&](const Dialect* found) {
          dialect = found;
          return parse_flow(row, *dialect, topology);
        });
  });
  if (!read) return failure_of(read);
  if (list.flows.empty()) return list;
  const auto could_be_times = [](const Flow& flow) {
    return flow.bytes != 1 && flow.bytes < 1000 && std::chrono::seconds(flow.bytes) < flow.start;
  };
  if (std::ranges::count(dialect->flow_columns, "port") == 0) {
    number_ports(list.flows, topology);
  } else if (std::ranges::all_of(list.flows, could_be_times)) {
    warnings.push_back(message_at(text.name,
                                  "the last two columns are taken as bytes and a start time; the DCQCN fork "
                                  "(ns3-rdma) has a start and a stop time there"));
  }
  return list;
}

}  // namespace verbena::sim
