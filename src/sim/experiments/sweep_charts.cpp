#include "sim/experiments/sweep_charts.hpp"

#include <algorithm>
#include <map>

#include "core/base/units.hpp"
#include "sim/experiments/sweep_report.hpp"
#include "sim/report/flow_charts.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kMaxSeries = 14;
constexpr size_t kMaxPanels = 6;

struct PlottedMetric {
  const char* name;
  const char* title;
  const char* label;
};

constexpr PlottedMetric kPlottedMetrics[] = {
    {"job_time_us", "Time of the job", "Job time (\u00b5s)"},
    {"all_reduce_time_us", "All-reduce time", "All-reduce time (\u00b5s)"},
    {"broadcast_time_us", "Broadcast time", "Broadcast time (\u00b5s)"},
    {"requests_per_second", "Requests a second", "Requests (per second)"},
    {"goodput_gbps", "Goodput", "Goodput (Gb/s)"},
    {"latency_p99_us", "99th percentile of latency", "99th percentile latency (\u00b5s)"},
    {"slowdown_mean", "Mean slowdown", "Mean slowdown (times)"},
    {"slowdown_p99", "99th percentile of slowdown", "99th percentile slowdown (times)"},
    {"fct_mean_us", "Mean completion time", "Mean FCT (\u00b5s)"},
    {"fct_p99_us", "99th percentile of completion time", "99th percentile FCT (\u00b5s)"},
    {"flow_goodput_gbps", "Goodput of all flows", "Goodput (Gb/s)"},
    {"peak_queue_bytes", "Longest queue", "Longest queue (bytes)"},
    {"pauses", "PFC pauses", "PFC pauses (count)"}};

/// The points that differ only in their seed.
struct Group {
  std::vector<Setting> settings;
  std::vector<const PointResult*> runs;

  Point mean(double x, std::string_view name) const {
    std::vector<Measure> measures;
    for (const PointResult* run : runs) measures.push_back(measure_in(run->summary, name));
    return mean_over_seeds(x, measures);
  }
};

std::vector<Group> group_points(const Grid& grid, const std::vector<PointResult>& points, bool merge_seeds) {
  std::vector<Group> groups;
  std::map<std::vector<std::string>, size_t> places;
  for (size_t index = 0; index < points.size(); ++index) {
    if (points[index].summary.empty()) continue;
    std::vector<Setting> settings = grid.point(index);
    if (merge_seeds) std::erase_if(settings, [](const Setting& one) { return one.key == "seed"; });
    const auto [place, fresh] = places.emplace(assignments(settings), groups.size());
    if (fresh) groups.push_back({settings});
    groups[place->second].runs.push_back(&points[index]);
  }
  return groups;
}

/// The numbers of CC_MODE and LB_MODE are names.
bool is_numeric(const Dimension& dimension) {
  return !dimension.key.ends_with("_MODE") && std::ranges::none_of(dimension.values, [](const auto& value) {
    return std::isnan(magnitude(value));
  });
}

/// The dimension along a chart: the last with numbers, or else the last; seeds only if nothing else varies.
const Dimension& x_dimension(const Grid& grid) {
  const auto merit = [](const Dimension& one) {
    return one.values.size() < 2 ? 0 : one.key == "seed" ? 1 : is_numeric(one) ? 3 : 2;
  };
  return *std::ranges::max_element(grid.dimensions.rbegin(), grid.dimensions.rend(), {}, merit);
}

/// How the values of a dimension lie along an axis.
class Ruler {
 public:
  explicit Ruler(const Dimension& dimension) : dimension_(dimension), axis_{dimension.key} {
    if (!is_numeric(dimension)) {
      axis_.categories = dimension.values;
      return;
    }
    const auto [least, most] = std::ranges::minmax(dimension.values, {}, magnitude);
    axis_.logarithmic = magnitude(most) >= 30 * magnitude(least);
    const auto has_unit = [&](auto parse) {
      return std::ranges::any_of(
          dimension.values, [&](const std::string& value) { return !parse_number(value) && parse(value); });
    };
    const auto measure_in = [&](const char* unit, double scale) {
      axis_.label += fmt::format(" ({})", unit);
      scale_ = scale;
    };
    if (has_unit(parse_fraction) || dimension.key.ends_with("load") || dimension.key.ends_with("loss")) {
      measure_in("%", 100);
    } else if (has_unit(parse_size) || dimension.key.ends_with("size") || dimension.key.ends_with("mtu")) {
      measure_in("bytes", 1);
    } else if (has_unit(parse_duration)) {
      measure_in("\u00b5s", 1e-3);
    } else if (has_unit(parse_rate)) {
      measure_in("Gb/s", 1e-9);
    }
  }

  const Axis& axis() const { return axis_; }
  double at(const std::string& value) const {
    if (axis_.categories.empty()) return scale_ * magnitude(value);
    return static_cast<double>(std::ranges::find(dimension_.values, value) - dimension_.values.begin());
  }

 private:
  const Dimension& dimension_;
  Axis axis_;
  double scale_ = 1;
};

class SweepCharts {
 public:
  SweepCharts(const Grid& grid, const std::vector<PointResult>& points, Report& report)
      : grid_(grid),
        along_(x_dimension(grid)),
        ruler_(along_),
        groups_(group_points(grid, points, along_.key != "seed")),
        report_(report) {
    std::vector<std::string> names;
    const size_t dropped = std::erase_if(groups_, [&](const Group& group) {
      const std::string name = series_of(group);
      if (std::ranges::count(names, name) == 0 && names.size() < kMaxSeries) names.push_back(name);
      return std::ranges::count(names, name) == 0;
    });
    if (dropped > 0)
      report.notes.push_back(
          fmt::format("The plots show the first {} series. The CSV files have all.", kMaxSeries));
  }

  void add_metric_charts() {
    for (const auto& [name, title, label] : kPlottedMetrics) {
      Chart chart{name, title, ruler_.axis(), {label}};
      for (const Group& group : groups_) {
        // A bar that stands alone takes the colour that its value has as a line.
        const std::string alone = chart.x.categories.empty() ? label : label_of(x_of(group));
        const std::string series = series_of(group);
        chart.add(series.empty() ? alone : series, group.mean(ruler_.at(x_of(group).value), name));
      }
      for (Series& series : chart.series) std::ranges::sort(series.points, {}, &Point::x);
      if (!has_series())
        std::ranges::transform(chart.x.categories, chart.x.categories.begin(), [&](const auto& value) {
          return label_of({along_.key, value});
        });
      report_.charts.push_back(std::move(chart));
    }
  }

  /// With other dimensions there is a set for each value along the axis. Without, those values are the
  /// series.
  void add_flow_charts() {
    if (groups_.empty()) return;
    if (!has_series()) return add_panel("", "", [&](const Group& group) { return label_of(x_of(group)); });
    const size_t count = along_.values.size();
    for (size_t panel = 0; panel < std::min(count, kMaxPanels); ++panel) {
      const size_t index = count <= kMaxPanels ? panel : panel * (count - 1) / (kMaxPanels - 1);
      const std::string& value = along_.values[index];
      add_panel(fmt::format("-{}", index + 1), fmt::format(", at {} = {}", along_.key, value),
                [&](const Group& group) { return x_of(group).value == value ? series_of(group) : ""; });
    }
  }

 private:
  const Setting& x_of(const Group& group) const {
    return *std::ranges::find(group.settings, along_.key, &Setting::key);
  }
  bool has_series() const { return !groups_.empty() && !series_of(groups_.front()).empty(); }

  /// A word speaks for itself, but a number or a flag needs its key.
  static std::string label_of(const Setting& setting) {
    if (std::isnan(magnitude(setting.value)) && !parse_flag(setting.value) && !setting.value.empty())
      return setting.value;
    return setting.key.substr(setting.key.rfind('.') + 1) + " " + setting.value;
  }

  /// Empty if nothing else varies.
  std::string series_of(const Group& group) const {
    std::vector<std::string> labels;
    for (const Setting& setting : group.settings) {
      const bool varies =
          std::ranges::find(grid_.dimensions, setting.key, &Dimension::key)->values.size() > 1;
      if (varies && setting.key != along_.key) labels.push_back(label_of(setting));
    }
    return join(labels, ", ");
  }

  /// `name_of` gives a group's series, or nothing to leave it out.
  void add_panel(const std::string& id_ending, const std::string& title_ending,
                 const std::function<std::string(const Group&)>& name_of) {
    Chart median{
        "slowdown-p50-by-size", "Median slowdown by flow size", kFlowSizeAxis, {"Median slowdown (times)"}};
    Chart tail{"slowdown-p99-by-size",
               "99th percentile of slowdown by flow size",
               kFlowSizeAxis,
               {"99th percentile slowdown (times)"}};
    Chart slowdowns = slowdown_cdf_chart();
    Chart times = completion_time_cdf_chart();
    size_t shown = 0;
    for (const Group& group : groups_) {
      const std::string name = name_of(group);
      if (name.empty() || ++shown > kMaxSeries) continue;
      std::vector<const FlowProfile*> profiles;
      for (const PointResult* run : group.runs) {
        if (!run->profile.shares.empty()) profiles.push_back(&run->profile);
      }
      add_slowdown_by_size(median, name, profiles, &SizeGroup::median);
      add_slowdown_by_size(tail, name, profiles, &SizeGroup::p99);
      add_cdf(slowdowns, name, profiles, &FlowProfile::slowdowns);
      add_cdf(times, name, profiles, &FlowProfile::times_us);
    }
    for (Chart* chart : {&median, &tail, &slowdowns, &times}) {
      chart->id += id_ending;
      chart->title += title_ending;
      report_.charts.push_back(std::move(*chart));
    }
  }

  const Grid& grid_;
  const Dimension& along_;
  Ruler ruler_;
  std::vector<Group> groups_;
  Report& report_;
};

}  // namespace

void add_sweep_charts(const Grid& grid, const std::vector<PointResult>& points, Report& report) {
  if (grid.dimensions.empty()) return;
  SweepCharts charts(grid, points, report);
  charts.add_metric_charts();
  charts.add_flow_charts();
  finish_charts(report.charts);
}

Table means_table(const Grid& grid, const std::vector<PointResult>& points,
                  const std::vector<std::string>& metrics) {
  Table table{"Means over seeds"};
  for (const Dimension& dimension : grid.dimensions) {
    if (dimension.key != "seed") table.columns.push_back(dimension.key);
  }
  table.columns.emplace_back("seeds");
  for (const std::string& name : metrics) table.columns.insert(table.columns.end(), {name, name + "_ci95"});
  for (const Group& group : group_points(grid, points, true)) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const Setting& setting : group.settings) row.push_back(setting_cell(setting.value));
    row.emplace_back(static_cast<double>(group.runs.size()));
    for (const std::string& name : metrics) {
      const Point mean = group.mean(0, name);
      row.insert(row.end(), {cell_of(mean.y, mean.lower_bound), mean.margin});
    }
  }
  return table;
}

}  // namespace verbena::sim
