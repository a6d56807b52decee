#pragma once

#include <array>
#include <map>
#include <optional>

#include "sim/model/schedule.hpp"

namespace verbena::sim {

/// Pairs messages with receives as MPI does: each takes the oldest of the other kind that fits.
class Matcher {
 public:
  /// True if a message had arrived for it. Otherwise it waits.
  bool post(OperationId id, const Operation& receive);
  /// The receive that takes the message. Without one, the message waits.
  std::optional<OperationId> arrive(const Operation& send);
  /// One of the receives that wait.
  std::optional<OperationId> unmatched() const;

 private:
  struct Pattern {
    Rank receiver;
    Rank sender;
    uint64_t tag;
    auto operator<=>(const Pattern&) const = default;
  };
  /// Ordered by pattern, and then by age.
  template <typename Value>
  using Queues = std::map<std::pair<Pattern, uint64_t>, Value>;

  /// Those that a message fits: its own, and three with wildcards.
  static std::array<Pattern, 4> patterns_for(const Pattern& exact);
  template <typename Value>
  static auto oldest(Queues<Value>& queues, const Pattern& pattern);

  Queues<OperationId> posted_;
  Queues<Pattern> unexpected_;  ///< Each message under all four of its patterns, with its own.
  uint64_t sequence_ = 0;
};

}  // namespace verbena::sim
