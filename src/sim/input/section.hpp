#pragma once

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <map>
#include <optional>

#include "core/base/units.hpp"
#include "sim/input/document.hpp"
#include "sim/model/topology.hpp"

// Typed reading of a document. A key that is absent leaves its target alone. The first fault is kept with
// its place, so a reader states its keys one after another and checks nothing in between.
namespace verbena::sim {

/// What the sections of one document share.
struct Reading {
  Result<> result;
  std::map<const Node*, std::vector<std::string>> known_keys;  ///< For each table that was read.
  std::function<void(const Node& value, const std::string& path)> after_each_value;
};

class Section {
 public:
  /// `table` and `reading` must outlive the section.
  Section(const Node& table, std::string path, Reading& reading);

  bool ok() const { return reading_->result.has_value(); }
  bool has(std::string_view key) { return find(key) != nullptr; }
  /// Whether a reader has asked for the key.
  bool was_read(std::string_view key) const {
    return std::ranges::count(reading_->known_keys[table_], key) > 0;
  }
  void require(std::initializer_list<std::string_view> keys);
  /// A fault at `key`, or at this section if it has no such key.
  void complain(std::string_view key, std::string_view message);
  /// A fault that names its own place.
  void adopt(const Error& error);
  std::string where(std::string_view key) const;

  /// `parse` turns text into a Result. Says whether it set the target.
  template <typename T, typename Parse>
  bool read(std::string_view key, T& target, Parse parse) {
    return read_text(key, [&](std::string_view text) -> Result<> {
      auto parsed = parse(text);
      if (!parsed) return failure_of(parsed);
      target = static_cast<decltype(bare(target))>(*parsed);
      return {};
    });
  }

  bool text(std::string_view key, std::string& target);
  bool flag(std::string_view key, bool& target) { return read(key, target, parse_flag); }
  bool number(std::string_view key, double& target) { return read(key, target, parse_number); }
  bool fraction(std::string_view key, double& target) { return read(key, target, parse_fraction); }
  bool rate(std::string_view key, Rate& target) { return read(key, target, parse_rate); }
  /// These three also fill a std::optional.
  template <typename T>
  bool duration(std::string_view key, T& target) {
    return read(key, target, parse_duration);
  }
  template <typename T>
  bool count(std::string_view key, T& target, uint64_t least = 0, uint64_t most = kLargest<T>) {
    return read(key, target, [&](std::string_view text) { return parse_whole(text, least, most); });
  }
  template <typename T>
  bool size(std::string_view key, T& target, uint64_t least = 0, uint64_t most = kLargest<T>) {
    return read(key, target, [&](std::string_view text) { return parse_size_within(text, least, most); });
  }
  template <typename T>
  bool choice(std::string_view key, T& target, std::initializer_list<std::pair<const char*, T>> choices) {
    std::vector<std::string> names;
    for (const auto& entry : choices) names.emplace_back(entry.first);
    return read(key, target, [&](std::string_view text) {
      return parse_choice(text, names).map([&](size_t index) { return choices.begin()[index].second; });
    });
  }

  bool host(std::string_view key, NodeId& target, const Topology& topology);
  /// A list of numbers and ranges, such as [0, "4-7"], or the same as text: "0, 4-7".
  bool hosts(std::string_view key, std::vector<NodeId>& target, const Topology& topology);
  /// The same, for any nodes.
  bool nodes(std::string_view key, std::vector<NodeId>& target, const Topology& topology);

  /// Empty if it is absent.
  Section section(std::string_view key);
  /// The entries of a list of tables. A single table counts as a list of one, or if it is empty, of none.
  std::vector<Section> sections(std::string_view key);
  /// For a value of another shape. Makes the key a known one.
  const Node* find(std::string_view key);

  /// Runs `read`. If `check` then fails, the fault is laid at the value that made it fail so.
  void read_checked(const std::function<void()>& read, const std::function<Result<>()>& check);

  /// Ignores case, and takes '_' for '-'.
  static Result<size_t> parse_choice(std::string_view text, const std::vector<std::string>& names);
  static Result<uint64_t> parse_size_within(std::string_view text, uint64_t least, uint64_t most);

 private:
  template <typename T>
  static T bare(const T&);
  template <typename T>
  static T bare(const std::optional<T>&);
  template <typename T>
  static constexpr uint64_t kLargest = std::numeric_limits<decltype(bare(std::declval<T>()))>::max();

  bool read_text(std::string_view key, const std::function<Result<>(std::string_view)>& take);
  std::string path_of(std::string_view key) const;

  const Node* table_;
  std::string path_;
  Reading* reading_;
};

/// A key that no reader asked for.
struct UnknownKey {
  const Node* node = nullptr;
  std::string path;
  std::vector<std::string> known;  ///< In its table.
};
std::vector<UnknownKey> unknown_keys(const Node& document, const Reading& reading);
/// The reading's first fault, or else its first unknown key.
Result<> finish(const Node& document, const Reading& reading);

}  // namespace verbena::sim
