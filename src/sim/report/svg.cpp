// Draws a chart. At the 8.5 cm of a paper's column, its text has about 8 points.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "sim/report/chart.hpp"
#include "sim/report/report.hpp"
#include "sim/report/scale.hpp"

namespace verbena::sim {
namespace {

constexpr double kWidth = 420;
constexpr double kPlotHeight = 210;
constexpr double kLineHeight = 18;
constexpr double kLetterWidth = 7.2;  // Roughly, on average.
constexpr size_t kMostMarkers = 40;

/// Okabe and Ito's colours, which stay apart with any colour vision. Markers and dashes do the same in grey.
constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
constexpr std::array kMarkers = {"m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0z", "m-3-3h6v6h-6z",
                                 "m0-4 4 4-4 4-4-4z", "m-4-3h8l-4 7z"};
constexpr std::array kDashes = {"none", "7 2.5", "2 2", "8 2 2 2"};
constexpr const char* kLowerBoundMarker = "m0-5 4.5 8h-9z";
constexpr const char* kEndlessMarker = "m-4-4 8 8m0-8-8 8";

const char* colour_of(const Series& series) { return kColours[series.style % kColours.size()]; }
bool is_endless(const Point& point) { return std::isinf(point.y); }
bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

double width_of(std::string_view text) {
  return kLetterWidth * static_cast<double>(std::ranges::count_if(text, std::not_fn(is_continuation)));
}

std::string shortened(std::string text, double room) {
  if (width_of(text) <= room) return text;
  size_t end = std::min(text.size() - 1, static_cast<size_t>(std::max(room / kLetterWidth - 1, 1.0)));
  while (end > 0 && is_continuation(text[end])) --end;
  return text.substr(0, end) + "\u2026";
}

/// Of more points than pixels, the lowest and the highest of each run, so that no peak is lost.
std::vector<Point> thinned(const std::vector<Point>& points) {
  const auto run = static_cast<size_t>(static_cast<double>(points.size()) / kWidth);
  if (run <= 2) return points;
  std::vector<Point> kept{points.front()};
  for (std::span rest(points); !rest.empty(); rest = rest.subspan(std::min(run, rest.size()))) {
    const auto [low, high] =
        std::ranges::minmax_element(rest.first(std::min(run, rest.size())), {}, &Point::y);
    kept.insert(kept.end(), {*std::min(low, high), *std::max(low, high)});
  }
  kept.push_back(points.back());
  return kept;
}

Scale scale_of(const Chart& chart, bool vertical) {
  std::vector<double> values{(vertical ? chart.y : chart.x).reaches};
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      values.push_back(vertical ? point.y : point.x);
      if (vertical) values.push_back(point.y + point.margin);
    }
  }
  const bool bars = !chart.x.categories.empty();
  return {values, vertical ? chart.y.logarithmic && !bars : chart.x.logarithmic, vertical};
}

class Drawing {
 public:
  explicit Drawing(const Chart& chart)
      : chart_(chart), x_(scale_of(chart, false)), y_(scale_of(chart, true)) {
    for (const Scale::Tick& tick : y_.ticks()) left_ = std::max(left_, 38 + 1.1 * width_of(tick.label));
    draw_legend();
    draw_axes();
    for (const Series& series : chart.series) bars() ? draw_bars(series) : draw_line(series);
  }

  std::string finish(const std::string& attributes) const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg"{0} width="{1}" height="{2:.0f}" viewBox="0 0 {1} {2:.0f}" role="img" )"
        R"(font-family="Helvetica, Arial, sans-serif" font-size="13.5">)"
        "\n<title>{3}</title>\n"
        R"(<rect width="100%" height="100%" fill="#fff"/>)"
        "\n{4}</svg>\n",
        attributes, kWidth, height_, escaped_markup(chart_.title), body_);
  }

 private:
  bool bars() const { return !chart_.x.categories.empty(); }
  bool has_markers(const Series& series) const {
    return !chart_.curves && series.points.size() <= kMostMarkers;
  }
  double bottom() const { return top_ + kPlotHeight; }
  /// Markers and error bars keep clear of the other axis.
  double across(double value) const {
    const double start = left_ + (chart_.curves ? 0 : 12);
    return start + x_.place(value) * (right_ - start);
  }
  double up(double value) const { return bottom() - y_.place(value) * kPlotHeight; }
  double slot() const { return (right_ - left_) / static_cast<double>(chart_.x.categories.size()); }

  bool any_point(bool (*test)(const Point&)) const {
    return std::ranges::any_of(
        chart_.series, [&](const Series& series) { return std::ranges::any_of(series.points, test); });
  }

  void text(double x, double y, std::string_view anchor, const std::string& words, int angle = 0) {
    const std::string turn =
        angle == 0 ? "" : fmt::format(R"x( transform="rotate({} {:.1f} {:.1f})")x", angle, x, y);
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", x, y, anchor,
                         turn, escaped_markup(words));
  }

  void path(const std::string& steps, std::string_view stroke, std::string_view fill,
            const std::string& more = "", const std::string& hint = "") {
    body_ += fmt::format(R"(<path d="{}" stroke="{}" fill="{}"{})", steps, stroke, fill, more);
    body_ += hint.empty() ? "/>\n" : fmt::format("><title>{}</title></path>\n", escaped_markup(hint));
  }

  static std::string move(double x, double y) { return fmt::format("M{:.1f} {:.1f}", x, y); }

  void stroke(const Series& series, const std::string& steps) {
    const size_t dash = has_markers(series) ? series.style / kColours.size() : series.style;
    // Dashes would hide the shape of a trace.
    const bool solid = series.points.size() > 3 * kWidth / 2 && series.style < kColours.size();
    path(steps, colour_of(series), "none",
         fmt::format(R"( stroke-width="1.6" stroke-linejoin="round" stroke-dasharray="{}")",
                     kDashes[solid ? 0 : dash % kDashes.size()]));
  }

  void marker(const Series& series, const Point& point, double x, double y, const std::string& hint = "") {
    const char* shape = is_endless(point)   ? kEndlessMarker
                        : point.lower_bound ? kLowerBoundMarker
                                            : kMarkers[series.style % kMarkers.size()];
    const bool special = is_endless(point) || point.lower_bound;
    path(move(x, y) + shape, colour_of(series), special ? "#fff" : colour_of(series),
         special ? R"( stroke-width="1.6")" : "", hint);
  }

  std::string hint_for(const Series& series, const Point& point) const {
    const std::string value = show(point.lower_bound ? Cell(AtLeast{point.y}) : Cell(point.y));
    return fmt::format("{}: {}{}{}", series.name, value,
                       std::isnan(point.margin) ? "" : " \u00b1 " + show(point.margin),
                       bars() ? "" : " at " + show(point.x));
  }

  /// Above the plot, in as many lines as it takes.
  void draw_legend() {
    constexpr double kKeyWidth = 30;
    double x = kWidth;
    double y = -8;
    const auto entry = [&](const std::string& words) {
      const std::string label = shortened(words, kWidth - kKeyWidth - 10);
      const double width = kKeyWidth + width_of(label) + 14;
      if (x + width > kWidth) {
        x = std::clamp(kWidth - width, 2.0, left_);
        y += kLineHeight;
      }
      text(x + kKeyWidth, y + 4.5, "start", label);
      return std::exchange(x, x + width) + 13;
    };
    for (const Series& series : chart_.series) {
      // The axis already names a lone series, or a bar of its own.
      if (chart_.series.size() == 1 && series.name == chart_.y.label) continue;
      if (std::ranges::count(chart_.x.categories, series.name) > 0) continue;
      const double middle =
          entry(series.note.empty() ? series.name : fmt::format("{} ({})", series.name, series.note));
      if (bars()) path(move(middle - 4, y - 6) + "h12v12h-12z", "none", colour_of(series));
      if (!bars()) stroke(series, move(middle - 12, y) + "h24");
      if (!bars() && has_markers(series)) marker(series, {}, middle, y);
    }
    const auto explain = [&](const Point& example, const std::string& words) {
      const double middle = entry(words);
      marker({.style = kColours.size() - 1}, example, middle + 4, y);
    };
    if (any_point([](const Point& point) { return point.lower_bound; }))
      explain({.lower_bound = true}, "lower bound");
    if (any_point(is_endless)) explain({.y = INFINITY}, "endless: flows failed");
    top_ = std::max(y + 16, 10.0);
    endless_y_ = top_ + 2;
    if (any_point(is_endless)) top_ += 14;
  }

  /// Gives the height that their names take.
  double draw_categories() {
    constexpr double kLongestName = 130;
    const std::vector<std::string>& names = chart_.x.categories;
    const double widest = width_of(std::ranges::max(names, {}, width_of));
    const bool slanted = widest > slot() - 4;
    const auto stride = static_cast<size_t>(std::ceil(kLineHeight / slot()));
    for (size_t index = 0; index < names.size(); index += stride) {
      const double x = left_ + (static_cast<double>(index) + 0.5) * slot();
      if (slanted)
        text(x + 4, bottom() + 12, "end", shortened(names[index], std::min(kLongestName, 1.4 * x)), -45);
      if (!slanted) text(x, bottom() + kLineHeight, "middle", names[index]);
    }
    return slanted ? 0.72 * std::min(widest, kLongestName) + 14 : kLineHeight;
  }

  void draw_axes() {
    std::string grid;
    std::string ticks;
    for (const Scale::Tick& tick : y_.ticks()) {
      ticks += move(left_, up(tick.value)) + (tick.label.empty() ? "h-2" : "h-4");
      if (tick.label.empty()) continue;
      grid += move(left_, up(tick.value)) + fmt::format("H{}", right_);
      text(left_ - 7, up(tick.value) + 4.5, "end", tick.label);
    }
    for (const Scale::Tick& tick : bars() ? std::vector<Scale::Tick>() : x_.ticks()) {
      ticks += move(across(tick.value), bottom()) + (tick.label.empty() ? "v2" : "v4");
      if (!tick.label.empty()) text(across(tick.value), bottom() + kLineHeight, "middle", tick.label);
    }
    path(grid, "#ddd", "none", R"( stroke-width="0.7")");
    path(move(left_, top_) + fmt::format("V{:.1f}H{}", bottom(), right_) + ticks, "#000", "none",
         R"( stroke-width="0.8")");
    height_ = bottom() + (bars() ? draw_categories() : kLineHeight) + kLineHeight + 8;
    text((left_ + right_) / 2, height_ - 6, "middle", shortened(chart_.x.label, kWidth - left_));
    const double middle =
        std::clamp(top_ + kPlotHeight / 2, std::min(width_of(chart_.y.label), height_) / 2, height_);
    text(14, middle, "middle", chart_.y.label, -90);
  }

  void draw_interval(const Point& point, double x, std::string_view colour) {
    if (std::isnan(point.margin) || is_endless(point)) return;
    const double low = up(point.y - point.margin);
    const double high = up(point.y + point.margin);
    path(move(x - 3, low) + "h6" + move(x - 3, high) + "h6" + move(x, low) + fmt::format("V{:.1f}", high),
         colour, "none", R"( class="interval")");
  }

  void draw_line(const Series& series) {
    std::string steps;
    bool joined = false;  // An endless point leaves a gap.
    for (const Point& point : thinned(series.points)) {
      if (!is_endless(point))
        steps += fmt::format("{}{:.1f} {:.1f}", joined ? "L" : "M", across(point.x), up(point.y));
      joined = !is_endless(point);
    }
    if (!steps.empty()) stroke(series, steps);
    for (const Point& point : series.points) {
      if (chart_.curves || (!has_markers(series) && !is_endless(point) && !point.lower_bound)) continue;
      draw_interval(point, across(point.x), colour_of(series));
      // Side by side, so that one series' crosses do not hide another's.
      const auto earlier = std::ranges::count_if(chart_.series.data(), &series, [&](const Series& other) {
        return is_endless(point) && std::ranges::any_of(other.points, [&](const Point& one) {
                 return one.x == point.x && is_endless(one);
               });
      });
      marker(series, point, across(point.x) + 4 * static_cast<double>(earlier),
             is_endless(point) ? endless_y_ : up(point.y), hint_for(series, point));
    }
  }

  void draw_bars(const Series& series) {
    const bool alone = std::ranges::count(chart_.x.categories, series.name) > 0;
    const double count = alone ? 1 : static_cast<double>(chart_.series.size());
    const double width = std::min(0.8 * slot() / count, 56.0);
    const double offset = (alone ? 0 : static_cast<double>(&series - chart_.series.data())) - (count - 1) / 2;
    for (const Point& point : series.points) {
      const double x = left_ + (point.x + 0.5) * slot() + offset * width;
      const std::string hint = hint_for(series, point);
      if (!is_endless(point)) {
        path(move(x - 0.46 * width, bottom()) +
                 fmt::format("V{:.1f}h{:.1f}V{:.1f}z", up(point.y), 0.92 * width, bottom()),
             "none", colour_of(series), "", hint);
      }
      draw_interval(point, x, "#000");
      if (is_endless(point) || point.lower_bound)
        marker(series, point, x, is_endless(point) ? endless_y_ : up(point.y) - 4, hint);
    }
  }

  const Chart& chart_;
  Scale x_;
  Scale y_;
  double left_ = 0;
  double right_ = kWidth - 20;
  double top_ = 0;
  double endless_y_ = 0;  ///< Above the scale.
  double height_ = 0;
  std::string body_;
};

}  // namespace

std::string to_svg(const Chart& chart, const std::string& attributes) {
  return Drawing(chart).finish(attributes);
}

}  // namespace verbena::sim
