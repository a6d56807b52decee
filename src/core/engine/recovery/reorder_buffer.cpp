#include "core/engine/recovery/reorder_buffer.hpp"

#include <algorithm>
#include <utility>

namespace verbena::engine {

ReorderBuffer::Verdict ReorderBuffer::hold(const wire::Packet& packet, Span span, uint64_t expected) {
  if (empty()) {
    end_ = expected;
    newest_ = {};
  }
  const bool in_middle = span.first < end_;
  if (in_middle && ends_only_) return Verdict::kDropped;
  if (in_middle && held_.contains(span.first)) return Verdict::kDuplicate;
  if (span.end - expected > wire::SelectiveNak::kMaxSpan || !area_.has_room(packet) ||
      !held_.cover({expected, span.end})) {
    return Verdict::kDropped;
  }
  held_.insert(span);
  area_.put(this, span.first, packet);

  const Span gap{end_, span.first};
  end_ = std::max(end_, span.end);
  history_is_stale_ |= in_middle;
  if (gap.empty()) return Verdict::kHeld;
  remember(gap);
  return Verdict::kHeldAfterNewHole;
}

void ReorderBuffer::remember(Span hole) {
  std::shift_left(newest_.begin(), newest_.end(), 1);
  newest_.back() = {static_cast<uint16_t>(hole.first), static_cast<uint16_t>(hole.end - hole.first)};
}

void ReorderBuffer::forget_holes_before(uint64_t expected) {
  for (wire::Hole& hole : newest_) {
    const uint64_t first = end_ - static_cast<uint16_t>(end_ - hole.start);
    const uint64_t filled = std::min<uint64_t>(expected > first ? expected - first : 0, hole.length);
    hole.start += filled;
    hole.length -= filled;
  }
}

std::optional<HeldPacket> ReorderBuffer::release(uint64_t expected) {
  while (!empty()) {
    const Span next = held_.first_run(1);
    if (next.empty()) {
      held_.clear();
    } else if (next.first > expected) {
      held_.erase_before(expected);
      forget_holes_before(expected);
      break;
    } else {
      held_.erase_before(next.end);
      // A READ request stands for several packets, and is kept in the place of the first.
      if (auto packet = area_.take(this, next.first)) return packet;
    }
  }
  return std::nullopt;
}

void ReorderBuffer::clear() {
  while (release(UINT64_MAX)) {
  }
}

wire::SelectiveNak ReorderBuffer::report(uint64_t expected) {
  if (std::exchange(history_is_stale_, false)) {
    newest_ = {};
    held_.for_each_gap({expected, end_}, [&](Span hole) {
      remember(hole);
      return true;
    });
  }
  wire::SelectiveNak nak{.span = static_cast<uint16_t>(end_ - expected)};
  size_t count = 0;
  for (const wire::Hole& hole : newest_) {
    if (hole.length != 0) nak.newest[count++] = {static_cast<uint16_t>(hole.start - expected), hole.length};
  }
  if (ends_only_) return nak;
  count = 0;
  held_.for_each_gap({expected, end_}, [&](Span hole) {
    nak.oldest[count++] = {static_cast<uint16_t>(hole.first - expected),
                           static_cast<uint16_t>(hole.end - hole.first)};
    return count < nak.oldest.size();
  });
  return nak;
}

}  // namespace verbena::engine
