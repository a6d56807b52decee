#include "sim/experiments/sweep_report.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/units.hpp"
#include "sim/experiments/sweep_charts.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kMaxWarnings = 20;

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

}  // namespace

Cell setting_cell(const std::string& value) {
  const auto number = parse_number(value);
  return number && fmt::format("{}", *number) == value ? Cell(*number) : Cell(value);
}

Table grid_table(const Grid& grid, const std::vector<PointResult>& points) {
  const std::vector<std::string> names = metric_names(points);
  Table table{"Runs"};
  for (const Dimension& dimension : grid.dimensions) {
    if (dimension.key != "seed") table.columns.push_back(dimension.key);
  }
  table.columns.emplace_back("seed");
  std::ranges::copy(names, std::back_inserter(table.columns));
  for (size_t index = 0; index < points.size(); ++index) {
    if (points[index].summary.empty()) continue;
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const Setting& setting : grid.point(index)) {
      if (setting.key != "seed") row.push_back(setting_cell(setting.value));
    }
    row.push_back(setting_cell(std::to_string(points[index].seed)));
    for (const std::string& name : names) {
      const auto [value, lower_bound] = measure_in(points[index].summary, name);
      row.push_back(cell_of(value, lower_bound));
    }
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
  const auto done = static_cast<size_t>(
      std::ranges::count_if(points, [](const PointResult& point) { return !point.summary.empty(); }));
  Report report{
      .title = title,
      .notes = {fmt::format(
          "{} runs. Plots give the mean over seeds, and error bars its 95% confidence interval.", done)},
      .warnings = grid_warnings(grid, points),
      .tables = {grid_table(grid, points), means_table(grid, points, metric_names(points))},
      .origins = {{grid.file.name, grid.file.contents, assignments(grid.common)}}};
  if (done < points.size()) {
    report.warnings.insert(report.warnings.begin(),
                           fmt::format("These results are partial: the sweep was interrupted after {} of {} "
                                       "runs. The same command runs the rest.",
                                       done, points.size()));
  }
  for (const PointResult& point : points) report.has_failures |= has_failures(point.summary);
  add_sweep_charts(grid, points, report);
  return report;
}

}  // namespace verbena::sim
