#include "core/engine/placement.hpp"
#include "core/engine/reliable/requester.hpp"
#include "core/engine/transfer.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine {

using wire::Operation;

void Requester::handle_answer(const wire::Packet& packet, Time now) {
  const Operation operation = wire::info(packet.opcode).operation;
  if (operation == Operation::kCongestionNotification) {
    if (congestion_) congestion_->handle_notification(now);
    return;
  }
  // An answer to nothing outstanding is a ghost of an earlier packet, and is dropped in silence.
  const uint64_t before = stream_.acknowledged;
  const uint64_t count = stream_.count_of(packet.psn);
  if (operation == Operation::kSelectiveNak) {
    handle_selective_nak(packet, count, now);
  } else if (count + packet.count <= before || count + packet.count > stream_.highest) {
    return;
  } else if (operation == Operation::kAcknowledge) {
    handle_acknowledgement(packet, count, now);
  } else {
    handle_response(
        count < before ? wire::slice(packet, before - count, packet.count - (before - count)) : packet,
        std::max(count, before), now);
  }
  if (!stopped()) note_progress(packet, before, now);
}

[[gnu::flatten]] bool Requester::complete_executed(uint64_t end, Time now) {
  stream_.executed = std::max(stream_.executed, end);
  while (stream_.acknowledged < stream_.executed) {
    const Work& work = queue_pair_.sends.front();
    if (work.needs_response()) return stream_.acknowledged >= end;
    stream_.acknowledged = std::min(stream_.executed, work.end());
    retries_.reset();
    if (stream_.acknowledged == work.end()) queue_pair_.complete_send(now);
  }
  return true;
}

void Requester::handle_acknowledgement(const wire::Packet& packet, uint64_t count, Time now) {
  const wire::Syndrome syndrome = packet.syndrome;
  // A NAK acknowledges all before the PSN that it names.
  const uint64_t end = count + wire::is_ack(syndrome);
  const bool complete = complete_executed(end, now);
  if (wire::is_ack(syndrome)) [[likely]] {
    if (!complete) handle_missing_response({end, end}, now);
    return;
  }
  if (count < stream_.acknowledged) return;
  if (wire::is_rnr_nak(syndrome) && complete) return handle_rnr_nak(packet, now);
  ++queue_pair_.device.counters.naks_received;
  if (syndrome == wire::Syndrome::kSequenceError || !complete) return go_back(now);
  fail_remotely(queue_pair_, status_of(syndrome), now);
}

void Requester::handle_rnr_nak(const wire::Packet& packet, Time now) {
  if (now < resume_at_) return;
  if (!retries_.after_rnr(queue_pair_, queue_pair_.attributes.rnr_retry)) {
    return queue_pair_.fail_send(Status::kRnrRetryExceeded, now);
  }
  go_back(now);
  resume_at_ = now + rnr_delay(wire::rnr_timer_code(packet.syndrome));
  set_alarm(resume_at_);
}

void Requester::handle_selective_nak(const wire::Packet& packet, uint64_t count, Time now) {
  Counters& counters = queue_pair_.device.counters;
  const auto nak = wire::decode_selective_nak(packet);
  const bool offered = queue_pair_.device.config.recovery.mode != Recovery::kGoBackN;
  if (!nak || !offered || count + nak->span > stream_.highest) {
    ++counters.impossible_naks;
    return;
  }
  ++counters.selective_naks_received;
  if (count < stream_.executed) return;
  if (!complete_executed(count, now)) handle_missing_response({count, count}, now);
  if (stream_.next <= count) return;
  // The peer had our hello and we lack its answer, or the pool is short.
  if (!selective_ || !selective_->repair.handle_nak(*nak, count, stream_.next, now)) {
    if (stream_.acknowledged != went_back_at_) go_back(now);
  }
}

void Requester::handle_response(const wire::Packet& packet, uint64_t count, Time now) {
  if (!complete_executed(count, now)) return hold_response(packet, count, now);
  if (count != stream_.acknowledged || !take_response(packet, now) || !selective_) return;
  while (const auto held = selective_->early_responses.release(stream_.acknowledged)) {
    if (held->packet().psn == Psn(stream_.acknowledged) && !take_response(held->packet(), now)) return;
  }
}

void Requester::hold_response(const wire::Packet& packet, uint64_t count, Time now) {
  queue_pair_.device.counters.out_of_order_received += packet.count;
  for (uint32_t i = 0; selective_ && i < packet.count; ++i) {
    const Span span{count + i, count + i + 1};
    const auto verdict = selective_->early_responses.hold(wire::slice(packet, i), span, stream_.acknowledged);
    // One that finds no room is as good as lost.
    if (verdict == ReorderBuffer::Verdict::kDropped)
      return handle_missing_response({span.end, span.end}, now);
    handle_missing_response(span, now);
  }
  if (!selective_) handle_missing_response({count, count}, now);
}

bool Requester::take_response(const wire::Packet& packet, Time now) {
  const Work& work = queue_pair_.sends.front();
  const uint32_t offset = stream_.offset_in(work, stream_.acknowledged);
  const uint64_t end = stream_.acknowledged + packet.count;
  const bool is_atomic = packet.opcode == wire::Opcode::kAtomicAcknowledge;
  const uint32_t due = work.verb == Verb::kRead ? stream_.offset_in(work, end) - offset : 0;

  Status status = Status::kBadResponse;
  if (!work.needs_response() || work.is_atomic() != is_atomic || end > work.end() || packet.length != due) {
    queue_pair_.device.blame(queue_pair_.number, [] {
      return "the response does not fit the request; both ends need the same path_mtu";
    });
  } else if (is_atomic) {
    status = scatter(queue_pair_, queue_pair_.spec.domain, work.segments(), 0,
                     reinterpret_cast<const std::byte*>(packet.words.data()), sizeof(uint64_t));
  } else {
    status =
        scatter(queue_pair_, queue_pair_.spec.domain, work.segments(), offset, packet.payload, packet.length);
  }
  if (status != Status::kSuccess) {
    queue_pair_.fail_send(status, now);
    return false;
  }
  queue_pair_.counters.bytes_received += packet.length;
  stream_.acknowledged = end;
  retries_.reset();
  if (!read_ends_.empty() && read_ends_.front() <= end) read_ends_.pop_front();
  if (end == work.end()) queue_pair_.complete_send(now);
  complete_executed(end, now);
  return true;
}

void Requester::handle_missing_response(Span arrived, Time now) {
  if (selective_ && selective_->mark_missing_responses(stream_, arrived, now)) return;
  // Each later answer says the same, so go back only once for each gap.
  if (stream_.acknowledged != went_back_at_) go_back(now);
}

void Requester::note_progress(const wire::Packet& packet, uint64_t before, Time now) {
  if (stream_.next < stream_.acknowledged || position_ < queue_pair_.sends.head()) seek(stream_.acknowledged);
  const bool in_flight = stream_.next > stream_.acknowledged;
  if (stream_.acknowledged != before) {
    timeout_at_ =
        in_flight ? timeout_after(now, queue_pair_.attributes.timeout, queue_pair_.device.config.min_timeout)
                  : kNever;
  }
  if (selective_) {
    Repair& repair = selective_->repair;
    repair.note_progress(stream_.acknowledged, std::max(stream_.executed, repair.reported()), in_flight, now);
    set_alarm(repair.deadline());
    // Resends do not wait for the window.
    if (repair.has_marks()) unlink();
  }
  if (congestion_ || window_.limited()) {
    arrived_bytes_ = stream_.bytes_before(oldest_in_flight());
    if (window_.limited()) update_window(now);
    if (congestion_) congestion_->handle_feedback({packet, arrived_bytes_, next_bytes_}, now);
  }
  if (position_ != queue_pair_.sends.tail() || (selective_ && selective_->repair.has_marks())) wake();
}

uint64_t Requester::oldest_in_flight() const {
  const uint64_t arrived = selective_ ? std::max(stream_.executed, selective_->repair.reported()) : 0;
  return std::clamp(arrived, stream_.acknowledged, stream_.next);
}

void Requester::update_window(Time now) {
  window_.set_in_flight(stream_.next - oldest_in_flight(),
                        next_bytes_ - std::min(arrived_bytes_, next_bytes_), now);
  set_alarm(window_.stale_at());
}

void Requester::seek(uint64_t packet) {
  stream_.next = packet;
  position_ = stream_.position_of(packet);
  next_bytes_ = stream_.bytes_before(packet);
}

void Requester::go_back(Time now) {
  seek(stream_.acknowledged);
  arrived_bytes_ = next_bytes_;
  stream_.executed = stream_.acknowledged;
  went_back_at_ = stream_.acknowledged;
  sounding_ = false;
  timeout_at_ = kNever;
  if (selective_) selective_->reset();
  if (window_.limited()) update_window(now);
  wake();
}

void Requester::handle_timer(Time now) {
  if (now >= timeout_at_) {
    if (!retries_.after_timeout(queue_pair_)) return queue_pair_.fail_send(Status::kRetryExceeded, now);
    go_back(now);
    // A lane with a window leads to a buffer, whose reader may only be slow. Copies of a whole window would
    // keep it from making progress until the retries ran out. If some are missing, the answer to the newest
    // shows it.
    sounding_ = window_.limited() && !selective_;
  }
  if (now >= window_.stale_at()) window_.release();
  if (selective_) {
    if (selective_->repair.handle_timer(now) && stream_.next > stream_.acknowledged) {
      ++queue_pair_.device.counters.probes_sent;
      if (!selective_->probe(stream_)) go_back(now);
    }
    if (selective_->repair.has_marks()) unlink();
    set_alarm(selective_->repair.deadline());
  }
  set_alarm(std::min(timeout_at_, window_.stale_at()));
  if (now < resume_at_) return set_alarm(resume_at_);
  if (!queue_pair_.sends.empty()) wake();
}

}  // namespace verbena::engine
