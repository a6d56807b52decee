#include "sim/input/columns.hpp"

#include <algorithm>

namespace verbena::sim {
namespace {

bool commas_part_cells(std::string_view row) {
  for (size_t index = 1; index + 1 < row.size(); ++index) {
    if (row[index] == ' ' && row[index - 1] != ',' && row[index - 1] != ' ' &&
        starts_as_number(trim(row.substr(index))) && is_digit(row[index - 1])) {
      return false;
    }
  }
  return row.find_first_of(";\t") == std::string_view::npos;
}

std::vector<std::string_view> words_between(std::string_view row, std::string_view separators) {
  std::vector<std::string_view> words;
  for (size_t start = row.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t closing = row[start] == '"' ? row.find('"', start + 1) : std::string_view::npos;
    const bool quoted = closing != std::string_view::npos;
    const size_t end = quoted ? closing + 1 : row.find_first_of(separators, start);
    const std::string_view word =
        quoted ? trim(row.substr(start + 1, closing - start - 1)) : row.substr(start, end - start);
    if (!word.empty()) words.push_back(word);
    start = row.find_first_not_of(separators, end);
  }
  return words;
}

Result<> append_word_with_commas(std::string_view word, Cells& cells) {
  const std::vector<std::string_view> parts = split(word, ",");
  const auto is_group = [](std::string_view part) {
    return part.substr(0, part.find_first_not_of("0123456789")).size() == 3;
  };
  const bool grouped = parts.size() > 1 && parts[0].size() <= 3 && parts[0] != "0" &&
                       std::all_of(parts.begin() + 1, parts.end(), is_group);
  const bool has_point = word.find('.') != std::string_view::npos;
  if (parts.size() == 2 && !has_point) {
    if (grouped)
      return fail("the comma in '{}' could mark decimals or thousands; write {}.{} or {}{}", word, parts[0],
                  parts[1], parts[0], parts[1]);
    cells.push_back(fmt::format("{}.{}", parts[0], parts[1]));
  } else if (grouped) {
    std::erase(cells.emplace_back(word), ',');
  } else {
    cells.insert(cells.end(), parts.begin(), parts.end());
  }
  return {};
}

/// Such as 12.000, which is twelve thousand where semicolons part cells.
bool could_have_thousands_point(std::string_view word) {
  const size_t point = word.find('.');
  return point >= 1 && point <= 3 && word.size() == point + 4 && word.front() != '0' &&
         std::ranges::count_if(word, is_digit) == std::ssize(word) - 1;
}

}  // namespace

bool starts_as_number(std::string_view text) {
  const size_t start = text.find_first_not_of("\"+-. \t,;");
  return start != std::string_view::npos && is_digit(text[start]);
}

Result<Cells> cells_of(std::string_view row) {
  const bool has_commas = row.find(',') != std::string_view::npos;
  Cells cells;
  for (const std::string_view word :
       words_between(row, has_commas && commas_part_cells(row) ? " \t\v\f;," : " \t\v\f;")) {
    if (could_have_thousands_point(word) && row.find(';') != std::string_view::npos) {
      return fail("the point in '{0}' could mark decimals or thousands; write {0}0, or leave it out", word);
    }
    if (word.find(',') != std::string_view::npos) {
      if (auto appended = append_word_with_commas(word, cells); !appended) return failure_of(appended);
    } else if (!cells.empty() && is_unit_of(cells.back(), word)) {
      cells.back().append(" ").append(word);
    } else {
      cells.emplace_back(word);
    }
  }
  return cells;
}

std::optional<Row> next_row_of_numbers(Rows& rows) {
  std::optional<Row> row = rows.next();
  while (row && !starts_as_number(row->text)) row = rows.next();
  return row;
}

Columns::Columns(const Row& row, std::span<const std::string> names) : names_(names) {
  result_ = cells_of(row.text).map([&](Cells cells) { cells_ = std::move(cells); });
  if (!result_ || cells_.size() == names.size()) return;
  result_ =
      fail("'{}' has {} values, and needs {}: {}", row.text, cells_.size(), names.size(), join(names, ", "));
}

const std::string* Columns::find(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return result_ && found != names_.end() ? &cells_[found - names_.begin()] : nullptr;
}

}  // namespace verbena::sim
