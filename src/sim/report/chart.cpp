#include "sim/report/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace verbena::sim {
namespace {

bool shows_anything(const Chart& chart) {
  std::set<std::pair<double, std::string_view>> places;
  for (const Series& series : chart.series) {
    // Bars are compared side by side, but a line needs two ends.
    if (chart.x.categories.empty()) places.clear();
    for (const Point& point : series.points)
      places.emplace(chart.curves ? point.x + point.y : point.x, series.name);
    if (places.size() > 1) return true;
  }
  return false;
}

}  // namespace

void Chart::add(const std::string& name, const Point& point) {
  if (!std::isfinite(point.x) || std::isnan(point.y) || point.y == -INFINITY) return;
  const auto found = std::ranges::find(series, name, &Series::name);
  (found != series.end() ? *found : series.emplace_back(Series{name})).points.push_back(point);
}

void finish_charts(std::vector<Chart>& charts) {
  std::erase_if(charts, [](const Chart& chart) { return !shows_anything(chart); });
  std::map<std::string, size_t> styles;
  // The first style that no series has which it meets in any chart.
  const auto free_style = [&](const std::string& name) {
    std::set<size_t> taken;
    for (const Chart& chart : charts) {
      if (std::ranges::count(chart.series, name, &Series::name) == 0) continue;
      for (const Series& other : chart.series) {
        if (styles.contains(other.name)) taken.insert(styles[other.name]);
      }
    }
    size_t style = 0;
    while (taken.contains(style)) ++style;
    return style;
  };
  for (Chart& chart : charts) {
    for (Series& series : chart.series) {
      if (!styles.contains(series.name)) styles.emplace(series.name, free_style(series.name));
      series.style = styles[series.name];
    }
  }
}

std::string escaped_markup(std::string_view text) {
  std::string markup;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    const bool forbidden = static_cast<unsigned char>(letter) < ' ' &&
                           std::string_view("\t\n\r").find(letter) == std::string_view::npos;
    markup += special ? fmt::format("&#{};", int{letter}) : std::string(1, forbidden ? ' ' : letter);
  }
  return markup;
}

}  // namespace verbena::sim
