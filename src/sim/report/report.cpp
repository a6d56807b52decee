#include "sim/report/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "sim/input/text.hpp"

namespace verbena::sim {
namespace {

std::string csv_field(const Cell& cell) {
  if (const double* number = number_in(cell)) {
    return std::isfinite(*number) ? fmt::format("{}", *number) : "";
  }
  std::string text = std::get<std::string>(cell);
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\r\n\t") == std::string::npos) return text;
  std::string field = "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

template <typename Cells>
void append_csv_row(std::string& csv, const Cells& cells) {
  for (const auto& cell : cells) csv += csv_field(cell) + (&cell == &cells.back() ? "\n" : ",");
}

}  // namespace

const double* number_in(const Cell& cell) {
  const auto* bound = std::get_if<AtLeast>(&cell);
  return bound != nullptr ? &bound->value : std::get_if<double>(&cell);
}

std::string show(const Cell& cell) {
  const double* number = number_in(cell);
  if (number == nullptr) return std::get<std::string>(cell);
  if (!std::isfinite(*number)) return *number > 0 ? "endless" : "";
  const bool whole = *number == std::floor(*number) || std::abs(*number) >= 1000;
  return (std::holds_alternative<AtLeast>(cell) ? ">= " : "") +
         (whole ? fmt::format("{:.0f}", *number) : fmt::format("{:.4g}", *number));
}

Table with_marks(Table table) {
  for (std::vector<Cell>& row : table.rows) {
    std::vector<std::string> lower_bounds;
    std::vector<std::string> endless;
    for (size_t column = 0; column < row.size(); ++column) {
      const double* number = number_in(row[column]);
      if (std::holds_alternative<AtLeast>(row[column])) lower_bounds.push_back(table.columns[column]);
      if (number != nullptr && std::isinf(*number)) endless.push_back(table.columns[column]);
    }
    row.insert(row.end(), {join(lower_bounds, " "), join(endless, " ")});
  }
  table.columns.insert(table.columns.end(), {"lower_bounds", "endless"});
  return table;
}

std::string to_csv(const Table& table) {
  std::string csv;
  append_csv_row(csv, table.columns);
  for (const std::vector<Cell>& row : table.rows) append_csv_row(csv, row);
  return csv;
}

Table to_table(const Chart& chart) {
  Table table{chart.title, {"series", chart.x.label, chart.y.label}};
  for (const Series& series : chart.series) {
    for (const auto& [x, y, lower_bound, margin] : series.points) {
      const Cell at = chart.x.categories.empty() ? Cell(x) : chart.x.categories.at(static_cast<size_t>(x));
      table.rows.push_back({series.name, at, cell_of(y, lower_bound)});
    }
  }
  return table;
}

std::string to_text(const Table& table) {
  std::vector<std::vector<std::string>> lines{table.columns};
  for (const std::vector<Cell>& row : table.rows) {
    std::ranges::transform(row, std::back_inserter(lines.emplace_back()), show);
  }
  std::vector<size_t> widths(table.columns.size());
  for (const auto& line : lines) {
    for (size_t column = 0; column < line.size(); ++column) {
      widths[column] = std::max(widths[column], line[column].size());
    }
  }
  std::string text;
  for (const auto& line : lines) {
    for (size_t column = 0; column < line.size(); ++column) {
      text += line[column] + std::string(widths[column] - line[column].size() + 2, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace verbena::sim
