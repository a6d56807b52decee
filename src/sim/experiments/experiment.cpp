#include "sim/experiments/experiment.hpp"

#include <algorithm>

#include "sim/report/flow_charts.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

bool same_value(const std::string& one, const std::string& other) {
  return one == other || std::abs(magnitude(one) - magnitude(other)) <= 1e-12 * magnitude(one);
}

}  // namespace

std::string Run::setting(std::string_view key) const {
  const auto found = std::ranges::find(point, key, &Setting::key);
  return found == point.end() ? "" : found->value;
}

double Run::metric(std::string_view name) const { return value_in(summary, name); }

std::vector<const Run*> Runs::select(const Selection& selection) const {
  std::vector<const Run*> selected;
  for (const Run& run : all) {
    const auto matches = [&](const auto& wanted) {
      return same_value(run.setting(wanted.first), wanted.second);
    };
    if (std::ranges::all_of(selection, matches)) selected.push_back(&run);
  }
  return selected;
}

double Runs::metric(const Selection& selection, std::string_view name) const {
  const std::vector<const Run*> selected = select(selection);
  double sum = 0;
  for (const Run* run : selected) sum += run->metric(name);
  return selected.empty() ? NAN : sum / static_cast<double>(selected.size());
}

std::vector<std::string> Runs::values(std::string_view key) const {
  std::vector<std::string> found;
  for (const Run& run : all) {
    if (std::ranges::count(found, run.setting(key)) == 0) found.push_back(run.setting(key));
  }
  return found;
}

void Runs::plot(Chart& chart, const std::string& series_key, const std::string& x_key, std::string_view name,
                double scale) const {
  for (const std::string& series : values(series_key)) {
    for (const std::string& x : values(x_key)) {
      std::vector<Measure> measures;
      for (const Run* run : select({{series_key, series}, {x_key, x}})) {
        measures.push_back(measure_in(run->summary, name));
        measures.back().value *= scale;
      }
      Point point = mean_over_seeds(magnitude(x), measures);
      // Runs that differ in anything but their seed are no sample of one thing.
      if (measures.size() != values("seed").size()) point.margin = NAN;
      chart.add(series, point);
    }
  }
}

}  // namespace verbena::sim
