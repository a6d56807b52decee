#include "sim/input/text.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "core/base/units.hpp"
#include "os/descriptor.hpp"

namespace verbena::sim {
namespace {

constexpr uintmax_t kMaxFileBytes = uintmax_t{2} << 30;

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    size_t diagonal = costs[0]++;
    for (size_t index = 0; index < to.size(); ++index) {
      const size_t replaced = diagonal + (letter == to[index] ? 0 : 1);
      diagonal =
          std::exchange(costs[index + 1], std::min({replaced, costs[index] + 1, costs[index + 1] + 1}));
    }
  }
  return costs.back();
}

}  // namespace

Result<std::string> read_from_disk(const std::string& path) {
  std::error_code error;
  if (std::filesystem::is_character_file(path, error)) return fail("{} is a device, not a file", path);
  if (const uintmax_t size = std::filesystem::file_size(path, error); !error && size > kMaxFileBytes) {
    return fail("{} has {}; the limit is 2GiB", path, format_size(size));
  }
  return os::read_file(path).map_error([&](const Error& cause) {
    return Error{fmt::format("cannot read {}: {}", path, std::generic_category().message(cause.code))};
  });
}

std::string message_at(std::string_view where, std::string_view message) {
  constexpr size_t kKeptAtEachEnd = 300;
  std::string line = fmt::format("{}: {}", where, message);
  if (line.size() > 2 * kKeptAtEachEnd) line.replace(kKeptAtEachEnd, line.size() - 2 * kKeptAtEachEnd, "...");
  std::replace_if(
      line.begin(), line.end(), [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  return line;
}

Result<std::string> plain_text(const Text& text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  std::string_view rest = text.contents;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  std::string plain;
  plain.reserve(rest.size());
  while (!rest.empty()) {
    if (rest.front() == '\0') {
      return fail_at(fmt::format("{}:{}", text.name, std::count(plain.begin(), plain.end(), '\n') + 1),
                     "a zero byte: this is binary or UTF-16; save it as UTF-8 text");
    }
    const bool space = rest.starts_with(kNoBreakSpace);
    plain += space ? ' ' : rest.front() == '\r' ? '\n' : rest.front();
    rest.remove_prefix(space || rest.starts_with("\r\n") ? 2 : 1);
  }
  return plain;
}

std::optional<Row> Rows::next() {
  while (!rest_.empty()) {
    std::string_view line = rest_.substr(0, rest_.find('\n'));
    rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
    ++line_;
    // A path may hold a '#', so only one that starts a word starts a comment.
    line = trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
    const bool blank = line.find_first_not_of(" \t,;\"") == std::string_view::npos;
    if (!blank && !line.starts_with('#') && !line.starts_with("//")) return Row{line_, line};
  }
  return std::nullopt;
}

std::string Rows::where() const { return fmt::format("{}:{}", name_, std::max<size_t>(line_, 1)); }

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, start);
    parts.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return parts;
}

bool is_unit_of(std::string_view number, std::string_view word) {
  if (number.empty() || !is_digit(number.back()) || std::any_of(word.begin(), word.end(), is_digit))
    return false;
  const std::string one = "1" + std::string(word);
  return parse_duration(one) || parse_rate(one) || parse_size(one) || parse_fraction(one);
}

std::string in_capitals(std::string_view text) {
  std::string capitals(text);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return capitals;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::optional<std::string> closest(std::string_view word, std::span<const std::string> candidates) {
  std::optional<std::string> best;
  size_t least = std::min<size_t>(word.size() / 3 + 1, 3) + 1;
  for (const std::string& candidate : candidates) {
    if (std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size()) >= least) continue;
    if (const size_t distance = edit_distance(lowered(word), lowered(candidate)); distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

Result<uint64_t> parse_whole(std::string_view text, uint64_t least, uint64_t most) {
  auto count = parse_count(text, least, most);
  if (count) return count;
  const auto number = parse_number(text);
  if (!number || *number != std::floor(*number) || *number > 0x1p53) return count;
  const auto whole = static_cast<uint64_t>(*number);
  return whole >= least && whole <= most ? whole : count;
}

Result<bool> parse_flag(std::string_view text) {
  const std::string word = lowered(text);
  if (word == "true" || word == "1" || word == "on" || word == "yes") return true;
  if (word == "false" || word == "0" || word == "off" || word == "no") return false;
  return fail("'{}' is neither true (1) nor false (0)", text);
}

}  // namespace verbena::sim
