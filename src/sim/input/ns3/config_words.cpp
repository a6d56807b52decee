#include "sim/input/ns3/config_words.hpp"

#include <algorithm>

#include "sim/input/columns.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kMaxConfigKeys = 1000;
constexpr std::string_view kCapitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kKeyLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

struct Word {
  std::string_view text;
  size_t line = 0;
  bool starts_line = false;
};

/// As the forks spell their keys.
bool is_spelled_as_key(std::string_view word) {
  const auto allowed = [](char letter) {
    return kCapitals.find(letter) != std::string_view::npos || is_digit(letter) || letter == '_';
  };
  return word.find_first_of(kCapitals) == 0 && word.find('_') != std::string_view::npos &&
         std::ranges::all_of(word, allowed);
}

bool is_key(const Word& word) {
  const bool is_name =
      !is_digit(word.text.front()) && word.text.find_first_not_of(kKeyLetters) == std::string_view::npos;
  return is_spelled_as_key(word.text) || (word.starts_line && is_name);
}

/// Leaves out notes in brackets, comments, and what stands between a key and its value.
void append_words(const Row& row, std::vector<Word>& words) {
  std::string_view rest = row.text;
  for (bool first = true;
       !(rest = rest.substr(std::min(rest.find_first_not_of(" \t\v\f=,;:"), rest.size()))).empty();) {
    if (rest.starts_with("//") || rest.starts_with('#')) return;
    const size_t bracket = std::string_view("\"{(").find(rest.front());
    size_t end =
        bracket != std::string_view::npos ? rest.find("\"})"[bracket], 1) : rest.find_first_of(" \t\v\f;");
    std::string_view text = bracket == 0 ? rest.substr(1, end - 1) : rest.substr(0, end);
    if (bracket != std::string_view::npos) {
      end = std::min(end, rest.size() - 1) + 1;
    } else if (first || is_digit(text.front())) {
      // A path may hold anything, but a key ends at a sign, and a number at a note.
      end = std::min(
          {end, rest.find_first_of(first && !is_digit(text.front()) ? "=,:" : "#({"), rest.find("//")});
      text = rest.substr(0, end);
    }
    while (text.ends_with(',')) text.remove_suffix(1);
    if ((bracket == 0 || bracket == std::string_view::npos) && !text.empty())
      words.push_back({text, row.line, std::exchange(first, false)});
    rest.remove_prefix(std::min(end, rest.size()));
  }
}

class ConfigWords {
 public:
  explicit ConfigWords(std::vector<Word> words) : words_(std::move(words)) {}

  const Word* next() { return next_ < words_.size() ? &words_[next_++] : nullptr; }

  std::string value_of(const std::string& key) {
    if (key.ends_with("FILE")) return path();
    std::string value = quantity();
    const size_t most = key.ends_with("_MAP") ? 2 * parse_whole(value, 0, kMaxConfigKeys).value_or(0)
                        : key == "LINK_DOWN"  ? 2
                                              : 0;
    for (size_t taken = 0; taken < most && has_value() && starts_as_number(words_[next_].text); ++taken)
      value += " " + quantity();
    return value;
  }

 private:
  bool has_value() const { return next_ < words_.size() && !is_key(words_[next_]); }

  /// A word, and its unit if that stands apart.
  std::string quantity() {
    if (!has_value()) return "";
    std::string text(next()->text);
    if (has_value() && is_unit_of(text, words_[next_].text)) text.append(" ").append(next()->text);
    return text;
  }

  /// One word, unless only a later one on the line gives it an extension, as in "my flows.txt".
  std::string path() {
    if (!has_value()) return "";
    const Word& first = *next();
    const auto has_extension = [](std::string_view text) {
      return text.find('.', text.rfind('/') + 1) < text.size() - 1;
    };
    std::string longer(first.text);
    for (size_t last = next_; !has_extension(longer) && last < words_.size() &&
                              words_[last].line == first.line && !is_key(words_[last]);
         ++last) {
      longer.append(" ").append(words_[last].text);
      if (has_extension(words_[last].text)) next_ = last + 1;
    }
    return has_extension(longer) ? longer : std::string(first.text);
  }

  std::vector<Word> words_;
  size_t next_ = 0;
};

/// The forks know no comments, so there "# CC_MODE 3" sets the key.
void warn_of_keys_in_comments(const std::string& name, std::string_view plain, Warnings& warnings) {
  for (size_t line = 1; !plain.empty() && warnings.size() < kMaxConfigKeys; ++line) {
    const std::string_view text = plain.substr(0, plain.find('\n'));
    plain.remove_prefix(std::min(text.size() + 1, plain.size()));
    const std::vector<std::string_view> words = split(text, " \t");
    if (words.size() < 3 || (words[0] != "#" && words[0] != "//") || !is_spelled_as_key(words[1])) continue;
    if (!starts_as_number(words[2]) && !words[1].ends_with("FILE")) continue;
    warnings.push_back(
        message_at(fmt::format("{}:{}", name, line),
                   fmt::format("this line is taken as a comment, but ns-3 would read its {}", words[1])));
  }
}

}  // namespace

Result<Node> parse_config_words(const Text& file, Warnings& warnings) {
  constexpr size_t kMaxWords = 1'000'000;
  constexpr std::string_view kTooLong = "this is too long for a config.txt, and is no TOML scenario";
  const auto plain = plain_text(file);
  if (!plain) return failure_of(plain);
  Rows rows(file.name, *plain);
  std::vector<Word> all;
  while (const auto row = rows.next()) {
    append_words(*row, all);
    if (all.size() > kMaxWords) return fail_at(rows.where(), kTooLong);
  }
  warn_of_keys_in_comments(file.name, *plain, warnings);

  Node config{.where = file.name + ":1"};
  ConfigWords words(std::move(all));
  size_t value_line = 0;  // Of the last key, until a word follows its value.
  while (const Word* word = words.next()) {
    const std::string where = fmt::format("{}:{}", file.name, word->line);
    if (!is_key(*word)) {
      if (std::exchange(value_line, 0) == word->line && starts_as_number(word->text)) {
        warnings.push_back(message_at(where, fmt::format("'{}' follows the value of {}, and is ignored",
                                                         word->text, config.children.back().key)));
      }
      continue;
    }
    const std::string key = in_capitals(word->text);
    if (const Node* earlier = config.find(key)) {
      warnings.push_back(message_at(where, fmt::format("{} replaces the value at {}", key, earlier->where)));
      config.children.erase(config.children.begin() + (earlier - config.children.data()));
    }
    config.children.push_back({Node::Kind::kValue, key, words.value_of(key), where});
    value_line = word->line;
    if (config.children.size() > kMaxConfigKeys) return fail_at(where, kTooLong);
  }
  return config;
}

}  // namespace verbena::sim
