#include "sim/input/size_file.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/units.hpp"
#include "sim/input/columns.hpp"

namespace verbena::sim {
namespace {

struct NumberRow {
  Row row;
  std::vector<double> values;  ///< Of the cells that hold numbers. The others are notes.
};

struct SizeTable {
  std::string heading;            ///< The last line of words before the numbers, in lower case.
  std::optional<NumberRow> lone;  ///< A first line of one number: the mean, or the count of rows.
  std::vector<NumberRow> rows;

  size_t width() const { return rows.front().values.size(); }
};

Result<double> parse_cell(std::string_view cell) {
  if (auto number = parse_number(cell.ends_with('%') ? cell.substr(0, cell.size() - 1) : cell)) return number;
  if (const auto size = parse_size(cell)) return static_cast<double>(*size);
  return fail("'{}' is neither a size nor a share", cell);
}

Result<NumberRow> parse_number_row(const Row& row) {
  const auto cells = cells_of(row.text);
  if (!cells) return failure_of(cells);
  NumberRow parsed{row};
  for (const std::string& cell : *cells) {
    const auto value = parse_cell(cell);
    if (!value && parsed.values.size() >= 2) break;
    if (!value) return failure_of(value);
    parsed.values.push_back(*value);
  }
  return parsed;
}

Result<SizeTable> read_size_table(Rows rows) {
  SizeTable table;
  while (const auto row = rows.next()) {
    if (table.rows.empty() && !starts_as_number(row->text)) {
      table.heading = lowered(row->text);
      continue;
    }
    auto parsed = parse_number_row(*row);
    if (!parsed) return fail_at(rows.where(), parsed.error().message);
    const size_t width = parsed->values.size();
    if (table.rows.empty() && width == 1 && !table.lone && table.heading.empty()) {
      table.lone = std::move(*parsed);
    } else if (width < 2 || (!table.rows.empty() && width != table.width())) {
      return fail_at(rows.where(), fmt::format("'{}' has {} numbers, and needs {}", row->text, width,
                                               table.rows.empty() ? 2 : table.width()));
    } else {
      table.rows.push_back(std::move(*parsed));
    }
  }
  if (table.rows.empty()) return fail_at(rows.where(), "there are no rows of 'bytes share'");
  return table;
}

/// Shares that were summed after rounding miss the whole by a little.
bool is_whole_share(double share) { return std::abs(share - 1) < 1e-3 || std::abs(share - 100) < 0.1; }

bool holds_shares(const SizeTable& table, size_t column) {
  const auto value = [&](const NumberRow& row) { return row.values[column]; };
  return std::ranges::is_sorted(table.rows, {}, value) && is_whole_share(value(table.rows.back())) &&
         (table.rows.size() == 1 || value(table.rows.front()) < value(table.rows.back()));
}

/// As a data frame or a spreadsheet numbers its rows.
bool starts_with_row_numbers(const SizeTable& table) {
  double expected = table.rows.front().values[0];
  const bool counts = expected <= 1 && std::ranges::all_of(table.rows, [&](const NumberRow& row) {
                        return row.values[0] == expected++;
                      });
  return counts && table.width() > 2 && table.rows.front().values[1] < table.rows.back().values[1] &&
         !holds_shares(table, 1) &&
         std::ranges::is_sorted(table.rows, {}, [](const NumberRow& row) { return row.values[1]; });
}

bool heading_puts_shares_first(const SizeTable& table) {
  const auto first_of = [&](std::initializer_list<const char*> words) {
    size_t first = std::string::npos;
    for (const char* word : words) first = std::min(first, table.heading.find(word));
    return first;
  };
  const size_t sizes = first_of({"size", "byte"});
  return sizes != std::string::npos && first_of({"cdf", "cum", "share", "prob", "percent"}) < sizes &&
         holds_shares(table, 0) && !holds_shares(table, table.width() - 1);
}

/// The columns of the sizes and of the shares.
std::pair<size_t, size_t> find_columns(const SizeTable& table) {
  if (heading_puts_shares_first(table)) return {1, 0};
  const size_t sizes = starts_with_row_numbers(table) ? 1 : 0;
  for (size_t column = sizes + 1; column < table.width(); ++column) {
    if (holds_shares(table, column)) return {sizes, column};
  }
  return {sizes, table.width() - 1};
}

double mean_size(const std::vector<SizePoint>& points) {
  double mean = static_cast<double>(points.front().bytes) * points.front().share;
  for (size_t index = 1; index < points.size(); ++index) {
    mean += static_cast<double>(points[index - 1].bytes + points[index].bytes) / 2 *
            (points[index].share - points[index - 1].share);
  }
  return mean;
}

/// With only the sizes that are listed, and none between them.
std::vector<SizePoint> in_steps(const std::vector<SizePoint>& points) {
  std::vector<SizePoint> steps;
  for (const SizePoint& point : points) {
    if (!steps.empty()) steps.push_back({point.bytes, steps.back().share});
    steps.push_back(point);
  }
  return steps;
}

/// Homa's files start with their mean, which tells whether sizes between the rows occur.
std::vector<SizePoint> fitted_to_mean(const std::vector<SizePoint>& points, double mean) {
  std::vector<SizePoint> steps = in_steps(points);
  return std::abs(mean_size(steps) - mean) < std::abs(mean_size(points) - mean) ? steps : points;
}

}  // namespace

Result<std::vector<SizePoint>> parse_flow_sizes(const Text& text, std::optional<uint64_t> unit,
                                                Warnings& warnings) {
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  const auto table = read_size_table(Rows(text.name, *plain));
  if (!table) return failure_of(table);
  const auto place = [&](const NumberRow& one) { return fmt::format("{}:{}", text.name, one.row.line); };
  const auto [sizes, shares] = find_columns(*table);
  const auto scale = static_cast<double>(unit.value_or(1));

  std::vector<SizePoint> points;
  for (const NumberRow& one : table->rows) {
    const double bytes = one.values[sizes] * scale;
    if (bytes > kMaxFlowBytes)
      return fail_at(place(one), fmt::format("'{}' is over the limit of 1TiB for a flow", one.row.text));
    const SizePoint point{static_cast<uint64_t>(std::llround(bytes)), one.values[shares]};
    if (!points.empty() && (point.bytes < points.back().bytes || point.share < points.back().share)) {
      return fail_at(
          place(one),
          fmt::format("'{}' is below the row before it; a cumulative distribution only rises", one.row.text));
    }
    points.push_back(point);
  }
  const double whole = points.back().share;
  if (!is_whole_share(whole)) {
    return fail_at(place(table->rows.back()),
                   fmt::format("the last share is {}, and must be 100 (per cent) or 1", whole));
  }
  for (SizePoint& point : points) point.share /= whole;

  const bool has_mean = table->lone && table->lone->values[0] != static_cast<double>(points.size());
  if (has_mean) {
    const double stated = table->lone->values[0] * scale;
    points = fitted_to_mean(points, stated);
    if (const double mean = mean_size(points); std::abs(mean - stated) > 0.05 * stated) {
      warnings.push_back(message_at(
          place(*table->lone),
          fmt::format("this line gives a mean of {:.0f} bytes, but the rows give {:.0f}", stated, mean)));
    }
  }
  const bool of_ns2 = table->heading.empty() && sizes == 0 && shares == 2;
  if (!unit && (of_ns2 || (has_mean && text.name.find("DCTCP") != std::string::npos))) {
    warnings.push_back(message_at(place(table->rows.front()),
                                  "these sizes are taken as bytes, but such a file often counts packets; say "
                                  "which with size_unit = 1 or 1460"));
  }
  return points;
}

}  // namespace verbena::sim
