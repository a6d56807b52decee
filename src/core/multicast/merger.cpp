#include "core/multicast/merger.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace verbena::multicast {
namespace {

using wire::Syndrome;

constexpr Index kFirstLap = Index{1} << 32;  // Leaves room below for duplicates.
constexpr uint8_t kHoldTimerCode = 29;       // 246 ms.
constexpr size_t kHolesInReport = std::tuple_size_v<wire::SelectiveNak::Holes>;

// An RNR NAK outranks a sequence NAK, and a longer wait a shorter one. Timer code 0 is the longest.
int patience_asked(Syndrome syndrome) {
  return wire::is_rnr_nak(syndrome) ? 1 + (wire::rnr_timer_code(syndrome) + 31) % 32 : 0;
}

// Whether the first hole is new, or its resend was overtaken and so is lost too.
bool awaits_resend(const Leg& leg) {
  const Scoreboard& has = leg.scoreboard;
  return !has.holes().empty() && (has.next() >= leg.resent_end || has.frontier() > leg.newest_at_resend);
}

}  // namespace

Merger::Merger(const QueuePairContext& sender, PacketOutput& output)
    : sender_(sender), output_(&output), acknowledged_(kFirstLap + sender.first_psn.value()) {}

void Merger::handle_nak(Leg& leg, Syndrome syndrome) const {
  // Members that miss the same packet share one NAK. One that repeats itself has waited in vain.
  if (asked_ != leg.scoreboard.next() || leg.has_sent_nak) leg.pending_nak = syndrome;
  leg.has_sent_nak = true;
}

void Merger::handle_resend(Run run) {
  if (run.begin <= asked_ && asked_ < run.end) asked_ = 0;
  resend_unanswered_ = true;
}

void Merger::refuse(Index index, Syndrome syndrome) {
  if (!refusal_ || index <= refusal_->index) refusal_ = {index, syndrome};
}

bool Merger::update(std::span<Leg> legs, Index newest, const wire::Packet& cause) {
  const bool advanced = advance(legs, newest);
  if (advanced && wire::info(cause.opcode).has(wire::kAeth)) msn_ = cause.msn;
  if (const auto syndrome = due_nak(legs)) {
    send_nak(legs, *syndrome, cause);
    return true;
  }
  if (selective_ && report_holes(legs, advanced, cause)) return true;
  if (advanced) send(Syndrome::kAck, cause);
  return advanced;
}

bool Merger::advance(std::span<const Leg> legs, Index newest) {
  Index least = newest;
  for (const Leg& leg : legs) {
    if (leg.scoreboard.next() == acknowledged_) return false;
    least = std::min(least, leg.scoreboard.next());
  }
  if (refusal_ && least > refusal_->index) refusal_.reset();
  return std::exchange(acknowledged_, least) != least;
}

std::optional<Syndrome> Merger::due_nak(std::span<const Leg> legs) const {
  if (refusal_ && refusal_->index == acknowledged_) return refusal_->syndrome;
  std::optional<Syndrome> due;
  for (const Leg& leg : legs) {
    if (leg.scoreboard.next() != acknowledged_) continue;
    if (leg.has_pending_nak()) {
      if (!due || patience_asked(leg.pending_nak) > patience_asked(*due)) due = leg.pending_nak;
    } else if (!due && !selective_ && asked_ != acknowledged_ && awaits_resend(leg)) {
      due = Syndrome::kSequenceError;
    }
  }
  return due;
}

Index Merger::gather_holes(std::span<const Leg> legs) {
  Index frontier = acknowledged_ + wire::SelectiveNak::kMaxSpan;
  for (const Leg& leg : legs) frontier = std::min(frontier, leg.scoreboard.frontier());
  holes_.clear();
  if (frontier == acknowledged_) return frontier;

  unsorted_holes_.clear();
  for (const Leg& leg : legs) {
    for (const Run& hole : leg.scoreboard.holes()) {
      if (hole.begin >= frontier) break;
      unsorted_holes_.push_back(hole);
    }
  }
  std::sort(unsorted_holes_.begin(), unsorted_holes_.end(), [](Run a, Run b) { return a.begin < b.begin; });
  for (const Run& hole : unsorted_holes_) append_run(holes_, hole);
  return frontier;
}

bool Merger::report_holes(std::span<Leg> legs, bool advanced, const wire::Packet& cause) {
  Index frontier = gather_holes(legs);
  // A report can name only a hole that is followed by a packet which all members have.
  if (!holes_.empty() && holes_.back().end >= frontier) {
    frontier = holes_.back().begin;
    holes_.pop_back();
    const bool stuck =
        holes_.empty() && std::any_of(legs.begin(), legs.end(), std::mem_fn(&Leg::has_pending_nak));
    if (stuck && asked_ != acknowledged_) {
      send_nak(legs, Syndrome::kSequenceError, cause);
      return true;
    }
  }
  if (holes_.empty()) {
    reported_holes_.clear();
    return false;
  }
  if (!advanced && !resend_unanswered_ && frontier == reported_frontier_ && holes_ == reported_holes_) {
    return false;
  }

  // One acknowledgement can uncover more new holes than one report names.
  size_t named = 0;
  while (named < holes_.size() && holes_[named].begin < reported_frontier_) ++named;
  for (named += kHolesInReport; named < holes_.size(); named += kHolesInReport) {
    send_report({holes_.data(), named}, holes_[named].begin, cause);
  }
  send_report(holes_, frontier, cause);
  reported_holes_.swap(holes_);
  reported_frontier_ = frontier;
  return true;
}

void Merger::repeat(const wire::Packet& cause) {
  if (reported_holes_.empty()) return send(Syndrome::kAck, cause);
  send_report(reported_holes_, reported_frontier_, cause);
}

void Merger::hold(const wire::Packet& cause) { send(wire::rnr_nak(kHoldTimerCode), cause); }

void Merger::send_nak(std::span<Leg> legs, Syndrome syndrome, const wire::Packet& cause) {
  for (Leg& leg : legs) {
    if (leg.scoreboard.next() == acknowledged_) leg.pending_nak = Syndrome::kAck;
  }
  if (refusal_ && refusal_->index == acknowledged_) refusal_.reset();
  asked_ = acknowledged_;
  reported_holes_.clear();
  reported_frontier_ = 0;
  send(syndrome, cause);
}

void Merger::send_report(std::span<const Run> holes, Index frontier, const wire::Packet& cause) {
  const auto place = [this](Run run) {
    return wire::Hole{static_cast<uint16_t>(run.begin - acknowledged_),
                      static_cast<uint16_t>(run.end - run.begin)};
  };
  wire::SelectiveNak report{.span = static_cast<uint16_t>(frontier - acknowledged_),
                            .saw_duplicate = std::exchange(saw_duplicate_, false)};
  const size_t count = std::min(holes.size(), kHolesInReport);
  for (size_t i = 0; i < count; ++i) {
    report.oldest[i] = place(holes[i]);
    report.newest[i] = place(holes[holes.size() - count + i]);
  }
  send(Syndrome::kSequenceError, cause, &report);
}

void Merger::send(Syndrome syndrome, const wire::Packet& cause, const wire::SelectiveNak* report) {
  wire::Packet answer{.path = cause.path,
                      .opcode = report != nullptr ? wire::Opcode::kSelectiveNak : wire::Opcode::kAcknowledge,
                      .congestion_echo = std::exchange(congestion_echo_, false),
                      .syndrome = syndrome,
                      .psn = wire::Psn(acknowledged_ - (wire::is_ack(syndrome) ? 1 : 0)),
                      .msn = msn_,
                      .telemetry = cause.telemetry};
  if (report != nullptr) answer.words = wire::encode_selective_nak(*report);
  sender_.address(answer);
  resend_unanswered_ = false;
  output_->send(answer, sender_.port);
}

}  // namespace verbena::multicast
