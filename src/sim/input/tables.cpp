#include "sim/input/tables.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/units.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {
namespace {

/// One row whose columns have names. It keeps the first fault.
class Columns {
 public:
  Columns(const Row& row, std::span<const std::string> names) : fields_(fields_of(row.text)), names_(names) {
    if (fields_.size() == names.size()) return;
    if (row.text.empty()) {
      result_ = fail("the file is empty, and should start with: {}", join(names, ", "));
      return;
    }
    result_ = fail("'{}' has {} values, and needs {}: {}", row.text, fields_.size(), names.size(),
                   join(names, ", "));
  }

  template <typename T, typename Parse>
  void read(T& target, Parse parse) {
    if (!result_) return;
    if (const auto parsed = parse(fields_[next_])) {
      target = static_cast<T>(*parsed);
    } else {
      result_ = fail("{}: {}", names_[next_], parsed.error().message);
    }
    ++next_;
  }

  template <typename T>
  void count(T& target, uint64_t least, uint64_t most) {
    read(target, [&](std::string_view text) { return parse_whole(text, least, most); });
  }

  const Result<>& result() const { return result_; }

 private:
  std::vector<std::string_view> fields_;
  std::span<const std::string> names_;
  size_t next_ = 0;
  Result<> result_;
};

Result<Link> parse_link(const Row& row, const Topology& topology) {
  static const std::string names[] = {"node", "other node", "rate", "delay", "loss"};
  Columns columns(row, names);
  Link link;
  columns.count(link.a, 0, UINT32_MAX);
  columns.count(link.b, 0, UINT32_MAX);
  columns.read(link.properties.rate, parse_bit_rate);
  columns.read(link.properties.delay, [](auto text) { return parse_time_in(text, std::chrono::seconds(1)); });
  columns.read(link.properties.loss, parse_fraction);
  return columns.result().and_then([&] { return check_link(topology, link); }).map([&] { return link; });
}

Result<Flow> parse_flow(const Row& row, const Topology& topology) {
  static const std::string names[] = {"source", "destination", "priority", "port", "bytes", "start time"};
  Columns columns(row, names);
  Flow flow;
  columns.count(flow.source, 0, UINT32_MAX);
  columns.count(flow.destination, 0, UINT32_MAX);
  columns.count(flow.priority, 0, kPriorities - 1);
  columns.count(flow.destination_port, 0, UINT16_MAX);
  columns.read(flow.bytes, parse_size);
  columns.read(flow.start, [](auto text) { return parse_time_in(text, std::chrono::seconds(1)); });
  return columns.result().and_then([&] { return check_flow(topology, flow); }).map([&] { return flow; });
}

/// Reads `count` rows. What follows them is notes, as in ns-3, but a row that would parse earns a warning.
template <typename T, typename Parse>
Result<> read_counted(Rows& rows, uint64_t count, std::string_view noun, std::vector<T>& entries,
                      Warnings& warnings, Parse parse) {
  while (entries.size() < count) {
    const auto row = rows.next();
    if (!row) {
      return fail_at(rows.where(),
                     fmt::format("the file ends after {} of the {} {} that its first line counts",
                                 entries.size(), count, noun));
    }
    auto entry = parse(*row);
    if (!entry) return fail_at(rows.where(), entry.error().message);
    entries.push_back(*entry);
  }
  if (const auto row = rows.next(); row && parse(*row)) {
    warnings.push_back(fmt::format("{}: the first line counts {} {}, so the rows from here on are ignored",
                                   rows.where(), count, noun));
  }
  return {};
}

/// The numbers may take several lines.
Result<> read_switches(Rows& rows, uint64_t count, Topology& topology) {
  for (uint64_t seen = 0; seen < count;) {
    const auto row = rows.next();
    if (!row) return fail("the file ends after {} of its {} switches", seen, count);
    for (const std::string_view field : fields_of(row->text)) {
      const auto node = parse_whole(field, 0, topology.nodes.size() - 1);
      if (++seen > count)
        return fail("'{}' does not fit the first line's count of {} switches", row->text, count);
      if (!node) return fail("switch {} of {}: {}", seen, count, node.error().message);
      if (!topology.is_host(*node)) return fail("switch {} is listed twice", *node);
      topology.nodes[*node] = NodeKind::kSwitch;
    }
  }
  return {};
}

Result<SizePoint> parse_size_point(const Row& row, const std::vector<SizePoint>& before) {
  static const std::string names[] = {"bytes", "cumulative share"};
  Columns columns(row, names);
  SizePoint point;
  columns.read(point.bytes, parse_size);
  columns.read(point.share,
               [](std::string_view text) { return parse_number(text.substr(0, text.find('%'))); });
  if (!columns.result()) return failure_of(columns.result());
  if (point.bytes > kMaxFlowBytes) return fail("'{}' is over the limit of 1TiB for a flow", row.text);
  if (!before.empty() && (point.bytes < before.back().bytes || point.share < before.back().share)) {
    return fail("'{}' is below the row before it; a cumulative distribution only rises", row.text);
  }
  return point;
}

}  // namespace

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

Result<Topology> parse_topology(const Text& text, Warnings& warnings) {
  static const std::string names[] = {"nodes", "switches", "links"};
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  Columns header(rows.next().value_or(Row{}), names);
  uint64_t nodes = 1;
  uint64_t switches = 0;
  uint64_t links = 0;
  header.count(nodes, 1, kMaxNodes);
  header.count(switches, 0, nodes - 1);
  header.count(links, 0, kMaxLinks);

  Topology topology{.nodes = std::vector(nodes, NodeKind::kHost)};
  const auto begun = header.result().and_then([&] { return read_switches(rows, switches, topology); });
  if (!begun) return fail_at(rows.where(), begun.error().message);
  return read_counted(rows, links, "links", topology.links, warnings,
                      [&](const Row& row) { return parse_link(row, topology); })
      .map([&] { return std::move(topology); });
}

Result<FlowList> parse_flows(const Text& text, const Topology& topology, Warnings& warnings) {
  static const std::string names[] = {"the number of flows"};
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  Columns header(rows.next().value_or(Row{}), names);
  uint64_t count = 0;
  header.count(count, 0, kMaxFlows);
  if (!header.result()) return fail_at(rows.where(), header.result().error().message);

  FlowList list;
  return read_counted(rows, count, "flows", list.flows, warnings,
                      [&](const Row& row) { return parse_flow(row, topology); })
      .map([&] { return std::move(list); });
}

Result<std::vector<SizePoint>> parse_flow_sizes(const Text& text) {
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  std::vector<SizePoint> points;
  std::string last_row = rows.where();
  while (const auto row = rows.next()) {
    const bool heading = points.empty() && row->text.find_first_of("0123456789") == std::string_view::npos;
    if (heading) continue;
    const auto point = parse_size_point(*row, points);
    last_row = rows.where();
    if (!point) return fail_at(last_row, point.error().message);
    points.push_back(*point);
  }
  if (points.empty()) return fail_at(last_row, "there are no rows of 'bytes share'");
  const double whole = points.back().share;
  if (std::abs(whole - 100) > 1e-4 && std::abs(whole - 1) > 1e-6) {
    return fail_at(last_row, fmt::format("the last share is {}, and must be 100 (per cent) or 1", whole));
  }
  for (SizePoint& point : points) point.share /= whole;
  return points;
}

}  // namespace verbena::sim
