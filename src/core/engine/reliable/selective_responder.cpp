#include "core/engine/reliable/selective_responder.hpp"

#include <algorithm>
#include <utility>

namespace verbena::engine {

Span SelectiveResponder::recent_with(Span span, uint64_t expected) const {
  // Of a long READ, the first packets must do. Its response tells of the rest.
  span.end = std::min(span.end, span.first + wire::SelectiveAck::kPackets);
  const Span recent{std::max(recent_.first, expected), recent_.end};
  return recent.empty() ? span : Span{std::min(recent.first, span.first), std::max(recent.end, span.end)};
}

bool SelectiveResponder::fits_report(Span span, uint64_t expected) const {
  const Span both = recent_with(span, expected);
  return !sends_bitmaps_ || both.end - both.first <= wire::SelectiveAck::kPackets;
}

ReorderBuffer::Verdict SelectiveResponder::hold(const wire::Packet& packet, Span span, uint64_t expected) {
  const ReorderBuffer::Verdict verdict = early.hold(packet, span, expected);
  if (verdict == ReorderBuffer::Verdict::kDropped) return verdict;
  recent_ = recent_with(span, expected);
  owes_report_ = true;
  return verdict;
}

std::optional<std::array<uint64_t, 4>> SelectiveResponder::make_report(Psn answered, Cause cause,
                                                                       uint64_t expected) {
  owes_report_ = false;
  if (sends_bitmaps_) {
    const uint64_t first =
        std::max(recent_.end, expected + wire::SelectiveAck::kPackets) - wire::SelectiveAck::kPackets;
    wire::SelectiveAck ack{answered, cause == Cause::kDuplicate, static_cast<uint16_t>(first - expected)};
    early.copy_bitmap(first, ack.held);
    return wire::encode_selective_ack(ack);
  }
  saw_duplicate_ |= cause == Cause::kDuplicate;
  if (early.empty() || (is_paper_ && cause != Cause::kNewHole)) return std::nullopt;
  wire::SelectiveNak nak = early.report(expected);
  nak.saw_duplicate = std::exchange(saw_duplicate_, false);
  return wire::encode_selective_nak(nak);
}

void SelectiveResponder::clear() {
  early.clear();
  recent_ = {};
  owes_report_ = false;
}

}  // namespace verbena::engine
