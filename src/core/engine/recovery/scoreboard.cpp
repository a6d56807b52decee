#include "core/engine/recovery/scoreboard.hpp"

#include <algorithm>

namespace verbena::engine {

void Scoreboard::reset(uint64_t first) {
  edge_ = first;
  open_.clear();
  open_past_edge_ = lost_ = 0;
  to_resend_.clear();
  late_.clear();
  resent_.clear();
  unreported_ = repaired_ = {};
}

Duration Scoreboard::tolerance() const {
  if (!policy_.patient) return {};
  return std::max({round_trip_.least() / 4, policy_.reordering, seen_reordering_, Duration(1)});
}

Scoreboard::Record& Scoreboard::open(uint64_t packet) {
  const auto [record, is_new] = open_.try_emplace(packet);
  open_past_edge_ += is_new && packet >= edge_;
  return record->second;
}

Scoreboard::Record* Scoreboard::find(const Watch& watch, State state) {
  const auto found = open_.find(watch.packet);
  if (found == open_.end() || found->second.state != state || found->second.resend != watch.resend)
    return nullptr;
  return &found->second;
}

void Scoreboard::note_late(Span span, Time now) {
  if (span.empty()) return;
  if (open_.empty()) late_.clear();
  for (uint64_t packet = std::min(span.first, edge_); packet < span.end; ++packet) {
    if (open_.try_emplace(packet, Record{.at = now}).second) {
      late_.push_back({.packet = packet, .at = now});
    } else {
      open_past_edge_ -= packet >= edge_;
    }
  }
  edge_ = std::max(edge_, span.end);
}

void Scoreboard::note_arrived(Span span, Time now) {
  if (span.empty()) return;
  note_late({edge_, span.first}, now);
  for (auto next = open_.lower_bound(span.first); next != open_.end() && next->first < span.end;)
    close(next++, now);
  edge_ = std::max(edge_, span.end);
}

void Scoreboard::close(Records::iterator record, Time now) {
  const auto& [packet, known] = *record;
  if (known.resend == 0 && known.at != Time{}) {
    // It was only late.
    const Duration most = std::max(round_trip_.smoothed(), 4 * policy_.reordering);
    seen_reordering_ = std::max(seen_reordering_, std::min(most, (now - known.at) * 3 / 2));
  } else if (now - known.at >= round_trip_.least() * 3 / 4) {
    // Any sooner, and it would be an earlier copy that arrived.
    newest_arrived_resend_ = std::max(newest_arrived_resend_, known.resend);
    seen_reordering_ -= seen_reordering_ / 32;
  }
  if (known.state == State::kLost) {
    to_resend_.erase({packet, packet + 1});
    if (--lost_ == 0) to_resend_.clear();
  }
  open_past_edge_ -= packet >= edge_;
  open_.erase(record);
}

void Scoreboard::note_duplicate(uint64_t packet) {
  if (packet < repaired_.first || packet >= repaired_.end) return;
  repaired_ = {};
  seen_reordering_ = std::min(2 * tolerance(), std::max(round_trip_.smoothed(), 4 * policy_.reordering));
}

bool Scoreboard::mark_lost(Span span) {
  if (!to_resend_.insert(span)) return false;
  for (uint64_t packet = span.first; packet < span.end; ++packet)
    lost_ += std::exchange(open(packet).state, State::kLost) != State::kLost;
  return true;
}

bool Scoreboard::mark_holes_lost() {
  return std::ranges::all_of(open_, [&](const auto& entry) {
    return mark_lost({entry.first, entry.first + 1});
  });
}

bool Scoreboard::expire_late(Time now) {
  for (; !resent_.empty(); resent_.pop_front()) {
    const Watch watch = resent_.front();
    Record* record = find(watch, State::kResent);
    if (record == nullptr) continue;
    if (edge_ <= watch.highest && newest_arrived_resend_ <= watch.resend) break;
    record->state = State::kLate;
    late_.push_back({watch.packet, watch.resend, 0, now});
  }
  for (const Duration wait = tolerance(); !late_.empty(); late_.pop_front()) {
    const Watch watch = late_.front();
    Record* record = find(watch, State::kLate);
    if (record == nullptr) continue;
    if (now < watch.at + wait) break;
    const Span span{watch.packet, watch.packet + 1};
    if (watch.resend != 0 && span.first >= unreported_.first && span.first < unreported_.end) {
      watch_resend(watch.packet, *record, edge_, record->at);
      continue;
    }
    if (!mark_lost(span)) return false;
    repaired_ = repaired_.empty()
                    ? span
                    : Span{std::min(repaired_.first, span.first), std::max(repaired_.end, span.end)};
  }
  return true;
}

Span Scoreboard::due(uint64_t most) {
  const Span run = to_resend_.first_run(most);
  to_resend_.erase_before(run.first);
  return run;
}

void Scoreboard::watch_resend(uint64_t packet, Record& record, uint64_t highest, Time now) {
  record = {State::kResent, resent_.tail_position() + 1, now};
  if (policy_.patient) resent_.push_back({packet, record.resend, highest, now});
}

void Scoreboard::note_resent(Span span, uint64_t highest, Time now) {
  if (open_.empty()) resent_.clear();
  for (uint64_t packet = span.first; packet < span.end; ++packet) {
    if (has_arrived(packet)) continue;
    Record& record = open(packet);
    lost_ -= record.state == State::kLost;
    watch_resend(packet, record, highest, now);
  }
  lost_ == 0 ? to_resend_.clear() : to_resend_.erase(span);
}

}  // namespace verbena::engine
