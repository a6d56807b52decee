#pragma once

#include <algorithm>
#include <cstdint>

#include "core/engine/recovery/bitmap.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

/// The sending half of go-back-N, for requests and for both streams of a stateless connection. Packets are
/// counted without wrapping, and the low 24 bits of a count are its PSN.
///
///   acknowledged <= next <= highest
///      | in flight | to resend |
struct GoBackN {
  uint64_t acknowledged = 0;
  uint64_t next = 0;
  uint64_t highest = 0;
  uint64_t went_back_at = UINT64_MAX;  ///< `acknowledged` at the last go_back().

  uint64_t in_flight() const { return next > acknowledged ? next - acknowledged : 0; }
  /// The count of a PSN near those in flight.
  uint64_t count_of(Psn psn) const { return acknowledged + (psn - Psn(acknowledged)); }
  /// How many of these have been sent before.
  uint64_t resends_in(Span span) const { return std::clamp(highest, span.first, span.end) - span.first; }
  /// Each packet after a gap draws the same complaint, and only the first is a reason to go back.
  bool gap_is_news() const { return went_back_at != acknowledged; }

  /// All before `end` have left.
  void advance(uint64_t end) {
    next = end;
    highest = std::max(highest, end);
  }
  /// All before `end` have arrived, perhaps as copies from before the last go_back().
  void acknowledge(uint64_t end) {
    acknowledged = end;
    next = std::max(next, end);
  }
  void go_back() { next = went_back_at = acknowledged; }
};

}  // namespace verbena::engine
