#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace verbena::sim {

struct Point {
  double x = 0;
  double y = 0;  ///< Infinite if it is endless, because flows failed.
  bool lower_bound = false;
  double margin = NAN;  ///< Half the width of its 95% confidence interval, if it has one.
};

struct Series {
  std::string name;
  std::vector<Point> points;
  std::string note;  ///< Follows its name in the legend.
  size_t style = 0;  ///< Picks its colour and marker.
};

struct Axis {
  std::string label;  ///< With the unit.
  bool logarithmic = false;
  std::vector<std::string> categories;  ///< If there are any, an x is an index into them, and bars are drawn.
  double reaches = NAN;                 ///< It includes this value, whatever the points.
};

struct Chart {
  std::string id;  ///< Fit for a file's name.
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;
  bool curves = false;  ///< Its points trace curves, and get no markers.

  /// Makes the series if it is new. Leaves out a point that is not a number.
  void add(const std::string& name, const Point& point);
  void add(const std::string& name, double at, double value) { add(name, {at, value}); }
};

/// Drops each chart that has too few points to show anything. Gives a series one style in all the others.
void finish_charts(std::vector<Chart>& charts);

/// An svg element, fit for a column of a paper. It stands alone as a file, or in a page.
std::string to_svg(const Chart& chart, const std::string& attributes = "");
/// For HTML and SVG.
std::string escaped_markup(std::string_view text);

}  // namespace verbena::sim
