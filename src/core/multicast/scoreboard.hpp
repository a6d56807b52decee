#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/wire/selective_nak.hpp"

namespace verbena::multicast {

/// A packet's place in the sender's stream. Its low 24 bits are the sender's PSN, and it never wraps.
using Index = uint64_t;

struct Run {
  Index begin = 0;
  Index end = 0;

  bool empty() const { return begin >= end; }
  bool operator==(const Run&) const = default;
};

/// What one member is known to have.
///
///     acknowledged | hole | held | hole | held | unknown
///                next                      frontier
///
/// Only `next` is a promise. A member may discard what it holds, so the rest only saves resends.
class Scoreboard {
 public:
  explicit Scoreboard(Index next) : next_(next), frontier_(next) {}

  Index next() const { return next_; }
  Index frontier() const { return frontier_; }
  /// Rising. If there are any, the first begins at next().
  std::span<const Run> holes() const { return holes_; }

  /// The member expects `next`, which must not fall.
  void acknowledge(Index next);
  void handle_report(Index next, const wire::SelectiveNak& report);
  void forget_held();

  /// The first part of `run` that the member may lack. Empty if it has all of it.
  Run first_needed(Run run) const;

 private:
  Index next_;
  Index frontier_;
  std::vector<Run> holes_;
  std::vector<Run> previous_holes_;  ///< Kept only for its memory.
};

/// Appends to rising runs, joining those that touch.
void append_run(std::vector<Run>& runs, Run run);

}  // namespace verbena::multicast
