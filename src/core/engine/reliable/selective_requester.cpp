#include "core/engine/reliable/selective_requester.hpp"

namespace verbena::engine {
namespace {

// A probe may be needless, so it asks for no more of a READ than this.
constexpr uint64_t kMaxProbePackets = 32;

}  // namespace

template <typename Mark>
bool SelectiveRequester::for_each_response(const Stream& stream, Span span, Mark mark) {
  span = {std::max(span.first, stream.acknowledged), std::min(span.end, stream.next)};
  for (uint64_t position = stream.position_of(span.first); !span.empty(); ++position) {
    const Work& work = stream.sends.at(position);
    if (work.needs_response() && !mark(Span{span.first, std::min(work.end(), span.end)})) return false;
    span.first = work.end();
  }
  return true;
}

bool SelectiveRequester::mark_missing_responses(const Stream& stream, Span arrived, Time now) {
  const Span gap{responses_seen_, arrived.first};
  responses_seen_ = std::max(responses_seen_, arrived.end);
  return for_each_response(stream, gap, [&](Span lost) { return repair.mark(lost, now); });
}

bool SelectiveRequester::probe(const Stream& stream) {
  const auto mark_now = [&](Span lost) { return repair.mark_now(lost); };
  const uint64_t oldest = stream.acknowledged;
  const bool requests_lost = repair.mark_lost_again(std::max(oldest, stream.executed));
  if (!early_responses.empty()) {
    for (const wire::Hole& hole : early_responses.report(oldest).oldest) {
      if (!for_each_response(stream, {oldest + hole.start, oldest + hole.end()}, mark_now)) return false;
    }
    return true;
  }
  if (stream.sends.front().needs_response()) {
    return for_each_response(stream, {oldest, oldest + kMaxProbePackets}, mark_now);
  }
  // The tail may be lost. Its last packet draws a NAK that names the rest; its first gets things moving
  // when the responder is waiting for just that one.
  return requests_lost || (mark_now({oldest, oldest + 1}) && mark_now({stream.next - 1, stream.next}));
}

void SelectiveRequester::reset() {
  repair.reset();
  early_responses.clear();
  responses_seen_ = 0;
}

}  // namespace verbena::engine
