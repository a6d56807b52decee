#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

// What a page shows. All strings are plain text, whoever wrote them.
namespace verbena::sim {

/// A number that is not finite is shown as an empty cell.
using Cell = std::variant<double, std::string>;

struct Table {
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
};

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;
};

struct Axis {
  std::string label;  ///< With the unit.
  bool logarithmic = false;
  std::vector<std::string> categories;  ///< If there are any, an x is an index into them, and bars are drawn.
};

struct Chart {
  std::string id;  ///< Fit for a file's name.
  std::string title;
  Axis x;
  Axis y;
  std::vector<Series> series;

  /// Makes the series if it is new. Leaves out a point that is not finite.
  void add(const std::string& name, double at, double value);
};

/// A scenario that a result came from.
struct Origin {
  std::string name;
  std::string text;
  std::vector<std::string> settings;  ///< Each KEY=VALUE.
};

struct Report {
  std::string title;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::vector<Table> lead_tables;  ///< Above the charts.
  std::vector<Chart> charts;
  std::vector<Table> tables;
  std::vector<Origin> listings;  ///< Texts that open on a click, such as what programs printed.
  std::vector<Origin> origins;
  bool has_failures = false;  ///< In any of the runs behind it.
};

/// RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string to_csv(const Table& table);
/// One row for each point: series, x, y.
Table to_table(const Chart& chart);
/// In aligned columns, for a terminal.
std::string to_text(const Table& table);
/// One file of HTML that loads nothing.
std::string to_page(const Report& report);

/// For people: whole numbers in full, others to four digits.
std::string show(const Cell& cell);

}  // namespace verbena::sim
