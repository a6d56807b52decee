#include "sim/experiments/sweep_report.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/units.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kMaxWarnings = 20;
constexpr size_t kMaxSeries = 14;

/// In the order of first appearance, but those of one point stay in their order.
std::vector<std::string> metric_names(const std::vector<PointResult>& points) {
  std::vector<std::string> names;
  for (const PointResult& point : points) {
    auto place = names.begin();
    for (const Metric& metric : point.summary) {
      const auto found = std::ranges::find(names, metric.name);
      place = std::next(found != names.end() ? found : names.insert(place, metric.name));
    }
  }
  return names;
}

/// A number only if it prints as it was typed, which keeps the longest seeds whole.
Cell setting_cell(const std::string& value) {
  const auto number = parse_number(value);
  return number && fmt::format("{}", *number) == value ? Cell(*number) : Cell(value);
}

bool is_numeric(const Dimension& dimension) {
  return std::ranges::none_of(dimension.values,
                              [](const auto& value) { return std::isnan(magnitude(value)); });
}

/// The dimension along a chart: the last with numbers, or else the last; seeds only if there is no other.
size_t x_dimension(const Grid& grid) {
  const auto merit = [](const Dimension& one) { return one.key == "seed" ? 0 : is_numeric(one) ? 2 : 1; };
  size_t best = 0;
  for (size_t index = 0; index < grid.dimensions.size(); ++index) {
    if (merit(grid.dimensions[index]) >= merit(grid.dimensions[best])) best = index;
  }
  return best;
}

/// Plain numbers lie on a scale. Values with units, and words, are shown as they were typed.
Axis x_axis(const Dimension& dimension) {
  const auto plain = [](const std::string& value) { return parse_number(value) || parse_fraction(value); };
  if (!std::ranges::all_of(dimension.values, plain)) return {dimension.key, false, dimension.values};
  const auto [least, most] = std::ranges::minmax(dimension.values, {}, magnitude);
  return {dimension.key, magnitude(most) >= 100 * magnitude(least)};
}

Chart metric_chart(const Grid& grid, const std::vector<PointResult>& points, const std::string& name,
                   const std::string& title) {
  const size_t along = x_dimension(grid);
  const Dimension& dimension = grid.dimensions[along];
  Chart chart{name, title, x_axis(dimension), {name}};
  std::vector<std::string> order;
  std::map<std::string, std::map<double, std::pair<double, double>>> sums;
  for (size_t index = 0; index < points.size(); ++index) {
    std::vector<Setting> others = grid.point(index);
    const std::string value = others[along].value;
    std::erase_if(others, [&](const Setting& one) { return one.key == dimension.key || one.key == "seed"; });
    const std::string series = others.empty() ? name : join(assignments(others), " ");
    if (!sums.contains(series) && order.size() == kMaxSeries) continue;
    if (!sums.contains(series)) order.push_back(series);
    const auto place = std::ranges::find(dimension.values, value) - dimension.values.begin();
    auto& [sum, count] =
        sums[series][chart.x.categories.empty() ? magnitude(value) : static_cast<double>(place)];
    sum += value_in(points[index].summary, name);
    count += 1;
  }
  for (const std::string& series : order) {
    for (const auto& [x, total] : sums[series]) chart.add(series, x, total.first / total.second);
  }
  return chart;
}

}  // namespace

Table grid_table(const Grid& grid, const std::vector<PointResult>& points) {
  const std::vector<std::string> names = metric_names(points);
  Table table{"Runs"};
  for (const Dimension& dimension : grid.dimensions) {
    if (dimension.key != "seed") table.columns.push_back(dimension.key);
  }
  table.columns.emplace_back("seed");
  std::ranges::copy(names, std::back_inserter(table.columns));
  for (size_t index = 0; index < points.size(); ++index) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const Setting& setting : grid.point(index)) {
      if (setting.key != "seed") row.push_back(setting_cell(setting.value));
    }
    row.push_back(setting_cell(std::to_string(points[index].seed)));
    for (const std::string& name : names) row.emplace_back(value_in(points[index].summary, name));
  }
  return table;
}

std::vector<std::string> grid_warnings(const Grid& grid, const std::vector<PointResult>& points) {
  std::map<std::string, size_t> counts;
  std::vector<std::pair<std::string, size_t>> firsts;
  for (size_t index = 0; index < points.size(); ++index) {
    for (const std::string& warning : points[index].warnings) {
      if (counts[warning]++ == 0) firsts.emplace_back(warning, index);
    }
  }
  std::vector<std::string> warnings;
  for (const auto& [warning, index] : std::span(firsts).first(std::min(firsts.size(), kMaxWarnings))) {
    const size_t count = counts[warning];
    const std::string more = count > 1 ? fmt::format(" and {} more", count - 1) : "";
    warnings.push_back(count == points.size() ? warning : at_point(warning, grid.point(index)) + more);
  }
  if (firsts.size() > kMaxWarnings)
    warnings.push_back(fmt::format("{} more warnings", firsts.size() - kMaxWarnings));
  return warnings;
}

Report sweep_report(const std::string& title, const Grid& grid, const std::vector<PointResult>& points) {
  static const std::pair<const char*, const char*> charted[] = {
      {"slowdown_mean", "Mean slowdown"},
      {"slowdown_p99", "99th percentile of slowdown"},
      {"fct_p99_us", "99th percentile of completion time"},
      {"flow_goodput_gbps", "Goodput of all flows"},
      {"all_reduce_time_us", "All-reduce time"},
      {"requests_per_second", "Requests a second"},
      {"latency_p99_us", "99th percentile of latency"},
      {"peak_queue_bytes", "Longest queue"},
      {"pauses", "PFC pauses"}};
  Report report{.title = title,
                .notes = {fmt::format("{} runs. Charts give the mean over seeds, for up to {} series.",
                                      points.size(), kMaxSeries)},
                .warnings = grid_warnings(grid, points),
                .tables = {grid_table(grid, points)},
                .origins = {{grid.file.name, grid.file.contents, assignments(grid.common)}}};
  for (const PointResult& point : points) report.has_failures |= has_failures(point.summary);
  for (const auto& [name, heading] : charted) {
    if (!grid.dimensions.empty()) report.charts.push_back(metric_chart(grid, points, name, heading));
  }
  std::erase_if(report.charts, [](const Chart& chart) { return chart.series.empty(); });
  return report;
}

}  // namespace verbena::sim
