#include "core/engine/recovery/repair.hpp"

#include <algorithm>

namespace verbena::engine {
namespace {

constexpr uint8_t kMaxRipeningQuarters = 4;
constexpr uint8_t kMaxBackOff = 16;

Span span_of(wire::Hole hole, uint64_t base) { return {base + hole.start, base + hole.end()}; }

}  // namespace

bool Repair::handle_nak(const wire::SelectiveNak& nak, uint64_t expected, uint64_t sent, Time now) {
  if (nak.saw_duplicate && probes_ == 0) {
    ripening_quarters_ = std::min<uint8_t>(ripening_quarters_ + 1, kMaxRipeningQuarters);
  }
  if (expected + nak.span < reported_) return true;  // A later NAK has overtaken this one.
  oldest_base_ = expected;
  oldest_ = nak.oldest;
  if (!is_paper() && has_marks()) unmark_arrived(nak, expected);

  const uint64_t known = std::exchange(reported_, std::min(expected + nak.span, sent));
  for (const auto& holes : {nak.oldest, nak.newest}) {
    for (const wire::Hole& hole : holes) {
      const Span span = span_of(hole, expected);
      if (!mark({std::max(span.first, known), std::min(span.end, sent)}, now)) return false;
    }
  }
  return true;
}

void Repair::unmark_arrived(const wire::SelectiveNak& nak, uint64_t expected) {
  // Between the holes that it names, and after them, the responder has everything.
  uint64_t from = expected + (nak.newest.back().length != 0 ? nak.newest.front().start : 0);
  for (const wire::Hole& hole : nak.newest) {
    if (hole.length == 0) break;
    missing_.erase({from, expected + hole.start});
    from = expected + hole.end();
  }
  missing_.erase({from, expected + nak.span});
}

bool Repair::mark(Span span, Time now) {
  if (span.empty() || is_paper()) return mark_now(span);
  marked_end_ = std::max(marked_end_, span.end);
  if (ripe_at_ == kNever) start_ripening(now);
  return missing_.insert(span);
}

void Repair::start_ripening(Time now) {
  ripening_end_ = marked_end_;
  ripe_at_ = now + round_trip_.smoothed() * ripening_quarters_ / 4 + Duration(1);
}

bool Repair::mark_now(Span span) {
  if (!span.empty()) ripe_end_ = std::max(ripe_end_, span.end);
  return missing_.insert(span);
}

Span Repair::due(uint64_t most) {
  const Span run = missing_.first_run(most);
  missing_.erase_before(run.empty() ? UINT64_MAX : run.first);
  return {run.first, std::min(run.end, ripe_end_)};
}

void Repair::note_sent(uint64_t packet, bool asks_for_answer, bool is_new, Time now) {
  if (is_paper() || !asks_for_answer) return;
  if (is_new) round_trip_.note_sent(packet + 1, now);
  if (probe_at_ == kNever) restart_probe(now);
}

void Repair::note_resent(Span span, bool is_oldest, Time now) {
  missing_.erase_before(span.end);
  round_trip_.note_resent(span.first, span.end);
  resent_end_ = std::max(resent_end_, span.end);
  if (!is_paper() && (is_oldest || probe_at_ == kNever)) restart_probe(now);
}

void Repair::note_progress(uint64_t acknowledged, uint64_t arrived, bool more_in_flight, Time now) {
  round_trip_.note_arrived(arrived, now);
  if (acknowledged == acknowledged_) return;
  acknowledged_ = acknowledged;
  if (has_marks()) missing_.erase_before(more_in_flight ? acknowledged : UINT64_MAX);
  probes_ = 0;
  probe_at_ = kNever;
  if (more_in_flight && !is_paper()) restart_probe(now);
}

void Repair::restart_probe(Time now) {
  probe_at_ = now + round_trip_.patience(config_.min_probe_delay) * (1 << probes_);
  overdue_end_ = resent_end_;
}

void Repair::reset() {
  missing_.clear();
  round_trip_.note_resent(0, UINT64_MAX);
  reported_ = ripe_end_ = marked_end_ = resent_end_ = 0;
  ripe_at_ = probe_at_ = kNever;
  oldest_ = {};
}

bool Repair::handle_timer(Time now) {
  if (now >= ripe_at_) {
    ripe_end_ = std::max(ripe_end_, ripening_end_);
    ripe_at_ = kNever;
    if (marked_end_ > ripe_end_ && has_marks()) start_ripening(now);
  }
  if (now < probe_at_) return false;
  // While resends still wait their turn, silence proves nothing.
  const bool probes = !missing_.contains(acknowledged_);
  if (probes) probes_ = std::min<uint8_t>(probes_ + 1, kMaxBackOff);
  const uint64_t overdue_end = overdue_end_;
  restart_probe(now);
  overdue_end_ = overdue_end;
  return probes;
}

bool Repair::mark_lost_again(uint64_t acknowledged) {
  bool any = false;
  for (const wire::Hole& hole : oldest_) {
    Span span = span_of(hole, oldest_base_);
    span = {std::max(span.first, acknowledged), std::min(span.end, any ? overdue_end_ : reported_)};
    any |= !span.empty() && mark_now(span);
  }
  return any;
}

}  // namespace verbena::engine
