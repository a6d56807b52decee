#pragma once

#include <string>
#include <variant>
#include <vector>

#include "sim/report/chart.hpp"

// What a page shows. All strings are plain text, whoever wrote them.
namespace verbena::sim {

struct AtLeast {
  double value = 0;
};

/// A number that is not finite is an empty cell in CSV. For people, an infinite one is "endless".
using Cell = std::variant<double, std::string, AtLeast>;
inline Cell cell_of(double value, bool lower_bound) {
  return lower_bound ? Cell(AtLeast{value}) : Cell(value);
}
/// Null for text.
const double* number_in(const Cell& cell);

struct Table {
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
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

/// With two more columns: lower_bounds and endless, which name the columns of the row that are so.
Table with_marks(Table table);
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
