#pragma once

#include <span>
#include <string>
#include <vector>

#include "sim/input/text.hpp"

// The rows of a table of numbers, as scripts and spreadsheets write them.
namespace verbena::sim {

using Cells = std::vector<std::string>;

/// Parted by blanks, commas or semicolons, and without their quotes. A unit stays with its number: "100 Gbps"
/// is one cell. Where something else parts the cells, a comma belongs to its number, and fails if it could
/// mark either decimals or thousands.
Result<Cells> cells_of(std::string_view row);

bool starts_as_number(std::string_view text);
/// The next row that is no title or heading.
std::optional<Row> next_row_of_numbers(Rows& rows);

/// One row whose columns have names. It keeps the first fault.
class Columns {
 public:
  /// `names` must outlive it.
  Columns(const Row& row, std::span<const std::string> names);

  /// Does nothing unless the row has a column of that name.
  template <typename T, typename Parse>
  void read(std::string_view name, T& target, Parse parse) {
    const std::string* cell = find(name);
    if (cell == nullptr) return;
    if (const auto parsed = parse(*cell)) {
      target = static_cast<T>(*parsed);
    } else {
      result_ = fail("{}: {}", name, parsed.error().message);
    }
  }

  template <typename T>
  void count(std::string_view name, T& target, uint64_t least, uint64_t most) {
    read(name, target, [&](std::string_view text) { return parse_whole(text, least, most); });
  }

  /// Null also after a fault.
  const std::string* find(std::string_view name) const;
  const Result<>& result() const { return result_; }

 private:
  Cells cells_;
  std::span<const std::string> names_;
  Result<> result_;
};

}  // namespace verbena::sim
