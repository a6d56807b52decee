#include "sim/report/flow_charts.hpp"

#include <algorithm>
#include <array>

namespace verbena::sim {
namespace {

const Axis kShareAxis{.label = "CDF (share of flows)", .reaches = 1};

/// The 97.5th percentile of Student's t. Past the table, the first two terms of its expansion are within
/// 0.1%.
double student_t(size_t freedom) {
  constexpr std::array kTable = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  const auto degrees = static_cast<double>(freedom);
  return freedom <= kTable.size() ? kTable[freedom - 1]
                                  : 1.95996 + 2.37227 / degrees + 3.0 / (degrees * degrees);
}

}  // namespace

Point mean_over_seeds(double x, std::span<const Measure> measures) {
  const auto count = static_cast<double>(measures.size());
  double sum = 0;
  for (const Measure& measure : measures) sum += measure.value;
  Point point{x, sum / count};
  if (!std::isfinite(point.y)) return point;
  point.lower_bound = std::ranges::any_of(measures, &Measure::lower_bound);
  double squares = 0;
  for (const Measure& measure : measures) squares += (measure.value - point.y) * (measure.value - point.y);
  if (measures.size() > 1)
    point.margin = student_t(measures.size() - 1) * std::sqrt(squares / (count - 1) / count);
  return point;
}

void add_slowdown_by_size(Chart& chart, const std::string& name, Profiles profiles,
                          Measure SizeGroup::*percentile) {
  if (profiles.empty()) return;
  for (const SizeGroup& group : profiles.front()->by_size) {
    std::vector<Measure> measures;
    for (const FlowProfile* profile : profiles) {
      // Seeds draw different sizes, so each gives its group that ends nearest to this one.
      const auto distance = [&](const SizeGroup& other) {
        return std::abs(std::log1p(static_cast<double>(other.bytes)) -
                        std::log1p(static_cast<double>(group.bytes)));
      };
      if (!profile->by_size.empty())
        measures.push_back(std::ranges::min(profile->by_size, {}, distance).*percentile);
    }
    const Point point = mean_over_seeds(static_cast<double>(group.bytes), measures);
    chart.add(name, point);
    chart.y.logarithmic |= std::isfinite(point.y) && point.y > 30;
  }
}

Chart slowdown_cdf_chart() {
  return {
      "slowdown-cdf", "Distribution of slowdown", {"Slowdown (times the ideal)", true}, kShareAxis, {}, true};
}

Chart completion_time_cdf_chart() {
  return {"fct-cdf", "Distribution of completion time", {"Completion time (\u00b5s)", true}, kShareAxis, {},
          true};
}

void add_cdf(Chart& chart, const std::string& name, Profiles profiles,
             std::vector<double> FlowProfile::*values) {
  std::vector<std::pair<double, double>> weighted;
  bool lower_bounds = false;
  for (const FlowProfile* profile : profiles) {
    lower_bounds |= profile->lower_bounds;
    for (size_t index = 0; index < profile->shares.size(); ++index) {
      const double weight = profile->shares[index] - (index == 0 ? 0 : profile->shares[index - 1]);
      weighted.emplace_back((profile->*values)[index], weight / static_cast<double>(profiles.size()));
    }
  }
  if (weighted.size() < 2) return;
  std::ranges::sort(weighted);
  Series& series = chart.series.emplace_back(Series{name});
  double share = 0;
  for (const auto& [value, weight] : weighted) {
    if (std::isinf(value)) break;
    // A few flows make steps. Between the percentiles of many, the line is the better guess.
    if (share == 0 || weight > 0.0101) series.points.push_back({value, share});
    share += weight;
    series.points.push_back({value, std::min(share, 1.0)});
  }
  if (std::isinf(weighted.back().first)) series.note = share == 0 ? "all failed" : "some failed";
  if (lower_bounds) series.note += series.note.empty() ? "lower bounds" : ", lower bounds";
}

}  // namespace verbena::sim
