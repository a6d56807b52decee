#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/base/text.hpp"

// Text files as people save them: with a byte-order mark, any line ending, tabs, blank lines and comments.
namespace verbena::sim {

struct Text {
  std::string name;  ///< As errors give it.
  std::string contents;
};

using Warnings = std::vector<std::string>;

/// Gives the contents of the file at a path. The parsers do no other I/O.
using FileReader = std::function<Result<std::string>(const std::string& path)>;
Result<std::string> read_from_disk(const std::string& path);

/// "where: message", cut to a length and made safe for a terminal.
std::string message_at(std::string_view where, std::string_view message);
inline Failure fail_at(std::string_view where, std::string_view message) {
  return Failure(Error{message_at(where, message)});
}

/// Without the byte-order mark, and with "\n" at the end of each line. Refuses what is not text.
Result<std::string> plain_text(const Text& text);

/// A line that is not blank, without its comment.
struct Row {
  size_t line = 0;
  std::string_view text;
};

class Rows {
 public:
  /// `plain` comes from plain_text(), and must outlive the rows.
  Rows(std::string name, std::string_view plain) : name_(std::move(name)), rest_(plain) {}

  std::optional<Row> next();
  /// "file:line" of the last line that was read.
  std::string where() const;

 private:
  std::string name_;
  std::string_view rest_;
  size_t line_ = 0;
};

std::vector<std::string_view> split(std::string_view text, std::string_view separators);
inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
/// As "Gbps" is of "100".
bool is_unit_of(std::string_view number, std::string_view word);
std::string in_capitals(std::string_view text);
std::string join(std::span<const std::string> parts, std::string_view separator);

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates);

/// Like parse_count(), but "1e6" and "100.0" will do.
Result<uint64_t> parse_whole(std::string_view text, uint64_t least, uint64_t most);
Result<bool> parse_flag(std::string_view text);

}  // namespace verbena::sim
