#include "sim/input/goal.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "sim/model/scenario.hpp"
#include "sim/workloads/jobs/stored_schedule.hpp"

namespace verbena::sim {
namespace {

constexpr bool is_goal_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_goal_letter(char letter) { return (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z'; }

/// Cuts the text into names, numbers, single signs and the ends of lines. A number may touch the next name,
/// as in "8b" and in the "cpu 0nic 0" of some traces.
class GoalScanner {
 public:
  explicit GoalScanner(std::string_view text) : rest_(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view token() const { return token_; }
  size_t line() const { return line_; }
  bool is_name() const { return !token_.empty() && is_goal_letter(token_[0]); }
  bool is(std::string_view word) const {
    return std::ranges::equal(token_, word, {},
                              [](char one) { return is_goal_letter(one) ? one | 0x20 : one; });
  }
  bool take(std::string_view word) {
    if (!is(word)) return false;
    advance();
    return true;
  }

  void advance() {
    if (token_ == "\n") ++line_;
    skip_blanks_and_comments();
    size_t size = std::min<size_t>(rest_.size(), 1);
    const bool name = size != 0 && is_goal_letter(rest_[0]);
    const bool number = size != 0 && (is_goal_digit(rest_[0]) || rest_[0] == '-');
    for (; (name || number) && size < rest_.size(); ++size) {
      if (!is_goal_digit(rest_[size]) && !(name && (is_goal_letter(rest_[size]) || rest_[size] == '_')))
        break;
    }
    token_ = rest_.substr(0, size);
    rest_.remove_prefix(size);
  }

 private:
  void skip_blanks_and_comments() {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\v\f"), rest_.size()));
      if (rest_.starts_with("//") || rest_.starts_with('#'))
        return rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      const size_t end = rest_.starts_with("/*") ? rest_.find("*/", 2) : std::string_view::npos;
      if (end == std::string_view::npos) return;
      line_ += std::count(rest_.begin(), rest_.begin() + end, '\n');
      rest_.remove_prefix(end + 2);
    }
  }

  std::string_view rest_;
  std::string_view token_;
  size_t line_ = 1;
};

/// Keeps the first fault, after which nothing more is read.
class GoalParser {
 public:
  GoalParser(std::string name, std::string_view text) : name_(std::move(name)), scanner_(text) {}

  Result<std::shared_ptr<const Schedule>> parse() && {
    skip_empty_lines();
    expect("num_ranks");
    ranks_ = number("the number of ranks", 1, kMaxNodes);
    std::vector<bool> seen(ranks_);
    for (skip_empty_lines(); result_ && !scanner_.token().empty(); skip_empty_lines()) {
      expect("rank");
      const Rank rank = number("a rank", 0, ranks_ - 1);
      if (seen[rank]) complain(fmt::format("rank {} comes twice", rank));
      seen[rank] = true;
      parse_rank(rank);
    }
    if (const auto missing = std::ranges::find(seen, false); missing != seen.end()) {
      complain(fmt::format("the file ends without rank {} of its {}", missing - seen.begin(), ranks_));
    }
    if (!result_) return failure_of(result_);
    return std::move(builder_).finish(ranks_);
  }

 private:
  struct Dependency {
    std::string_view waiting;
    std::string_view awaited;
    Milestone milestone;
    size_t line;
  };

  void complain(std::string_view message, std::optional<size_t> line = std::nullopt) {
    if (result_) result_ = fail_at(fmt::format("{}:{}", name_, line.value_or(scanner_.line())), message);
  }

  void expected(std::string_view what) {
    const std::string_view token = scanner_.token();
    const bool printable = !token.empty() && token[0] > ' ' && token[0] < 0x7f;
    const char* other = token.empty()   ? "the end of the file"
                        : token == "\n" ? "the end of the line"
                                        : "a foreign character";
    complain(fmt::format("expected {}, and found {}", what, printable ? fmt::format("'{}'", token) : other));
  }

  void expect(std::string_view word) {
    if (!scanner_.take(word)) expected(fmt::format("'{}'", word));
  }

  void skip_empty_lines() {
    while (scanner_.take("\n")) {
    }
  }

  /// Gives `least` after a fault.
  uint64_t number(std::string_view what, uint64_t least, uint64_t most) {
    const std::string_view token = scanner_.token();
    uint64_t value = 0;
    if (std::from_chars(token.data(), token.data() + token.size(), value).ec != std::errc() ||
        value < least || value > most) {
      expected(fmt::format("{}, from {} to {}", what, least, most));
      return least;
    }
    scanner_.advance();
    return value;
  }

  void parse_rank(Rank rank) {
    skip_empty_lines();
    expect("{");
    labels_ = {};
    dependencies_.clear();
    for (skip_empty_lines(); result_ && !scanner_.take("}"); skip_empty_lines()) {
      parse_statement(rank);
      if (!scanner_.is("\n") && !scanner_.is("}")) expected("the end of the line");
    }
    for (const Dependency& dependency : dependencies_) {
      const auto find = [&](std::string_view label) -> OperationId {
        const auto found = labels_.find(label);
        if (found != labels_.end()) return found->second;
        complain(fmt::format("rank {} has no operation with the label {}", rank, label), dependency.line);
        return 0;
      };
      builder_.add_edge(find(dependency.awaited), dependency.milestone, find(dependency.waiting));
    }
  }

  bool at_operation() const { return scanner_.is("calc") || scanner_.is("send") || scanner_.is("recv"); }

  void parse_statement(Rank rank) {
    if (at_operation()) {
      parse_operation(rank);
      return;
    }
    if (!scanner_.is_name()) return expected("an operation, a label or '}'");
    const std::string_view label = scanner_.token();
    scanner_.advance();
    if (scanner_.take(":")) {
      if (!at_operation()) return expected("'calc', 'send' or 'recv'");
      if (!labels_.emplace(label, parse_operation(rank)).second)
        complain(fmt::format("rank {} has the label {} twice", rank, label));
      return;
    }
    const bool after_start = scanner_.take("irequires");
    if (!after_start && !scanner_.take("requires"))
      return expected(fmt::format("':', 'requires' or 'irequires' after the label {}", label));
    if (!scanner_.is_name()) return expected("a label");
    dependencies_.push_back(
        {label, scanner_.token(), after_start ? Milestone::kStarted : Milestone::kDone, scanner_.line()});
    scanner_.advance();
  }

  OperationId parse_operation(Rank rank) {
    using enum Operation::Kind;
    Operation operation{.kind = scanner_.is("calc")   ? kCompute
                                : scanner_.is("send") ? kSend
                                                      : kReceive,
                        .rank = rank};
    const bool receives = operation.kind == kReceive;
    scanner_.advance();
    if (operation.kind == kCompute) {
      operation.duration = Duration(number("whole nanoseconds", 0, kMaxTime.count()));
    } else {
      operation.bytes = number("a size in bytes", 0, kMaxFlowBytes);
      if (!scanner_.take(receives ? "bfrom" : "bto")) {
        expect("b");
        expect(receives ? "from" : "to");
      }
      operation.peer =
          receives && scanner_.take("-1") ? Operation::kAnyPeer : number("a rank", 0, ranks_ - 1);
    }
    while (result_ && scanner_.is_name()) {
      if (scanner_.take("cpu")) {
        operation.cpu = number("a CPU", 0, UINT32_MAX);
      } else if (scanner_.take("nic")) {
        operation.connection = number("a NIC", 0, Operation::kOwnConnection - 1);
      } else if (operation.kind != kCompute && scanner_.take("tag")) {
        operation.tag = scanner_.take("-1") ? Operation::kAnyTag : number("a tag", 0, Operation::kAnyTag - 1);
      } else {
        expected(operation.kind == kCompute ? "'cpu' or the end of the line: a time is in nanoseconds"
                                            : "'tag', 'cpu', 'nic' or the end of the line");
      }
    }
    return builder_.add(operation);
  }

  std::string name_;
  GoalScanner scanner_;
  Result<> result_;
  ScheduleBuilder builder_;
  Rank ranks_ = 0;
  std::unordered_map<std::string_view, OperationId> labels_;  ///< Of the rank being read, like the next.
  std::vector<Dependency> dependencies_;
};

}  // namespace

Result<std::shared_ptr<const Schedule>> parse_goal(const Text& text) {
  if (text.name.ends_with(".bin") && text.contents.find('\0') != std::string::npos)
    return fail_at(text.name, "this is a compiled schedule; give the .goal file from which txt2bin made it");
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  return GoalParser(text.name, *plain).parse();
}

}  // namespace verbena::sim
