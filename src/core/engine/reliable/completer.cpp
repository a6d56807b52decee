#include "core/engine/reliable/completer.hpp"

#include "core/engine/placement.hpp"
#include "core/engine/transfer.hpp"

namespace verbena::engine {

Completer::Verdict Completer::handle(const wire::Packet& answer) {
  const wire::Operation operation = wire::info(answer.opcode).operation;
  const uint64_t oldest = stream_.acknowledged;
  const uint64_t count = stream_.count_of(answer.psn);
  if (operation == wire::Operation::kSelectiveNak) return handle_selective_nak(answer, count);
  if (count + answer.count <= oldest || count + answer.count > stream_.highest) return Verdict::kStale;
  if (operation == wire::Operation::kAcknowledge) return handle_acknowledgement(answer.syndrome, count);
  if (answer.trimmed) return handle_trimmed_response(count);
  // The rest of a READ's response has also waited for what came before it.
  if (wire::info(answer.opcode).has(wire::kFirst)) cause_ = count;
  if (count >= oldest) return handle_response(answer, count);
  return handle_response(wire::slice(answer, oldest - count, answer.count - (oldest - count)), oldest);
}

[[gnu::flatten]] bool Completer::complete_executed(uint64_t end) {
  stream_.executed = std::max(stream_.executed, end);
  while (stream_.acknowledged < stream_.executed) {
    const Work& work = queue_pair_.sends.front();
    if (work.needs_response()) return stream_.acknowledged >= end;
    stream_.acknowledged = std::min(stream_.executed, work.end());
    if (stream_.acknowledged == work.end()) queue_pair_.complete_send(now_);
  }
  return true;
}

Completer::Verdict Completer::handle_acknowledgement(wire::Syndrome syndrome, uint64_t count) {
  // A NAK acknowledges all before the PSN that it names.
  const uint64_t end = count + wire::is_ack(syndrome);
  const bool complete = complete_executed(end);
  if (wire::is_ack(syndrome)) [[likely]] {
    cause_ = count;
    return complete ? Verdict::kCarryOn : handle_missing_response({end, end});
  }
  if (count < stream_.acknowledged) return Verdict::kCarryOn;
  if (wire::is_rnr_nak(syndrome) && complete) return Verdict::kNotReady;
  ++queue_pair_.device.counters.naks_received;
  if (syndrome == wire::Syndrome::kSequenceError || !complete) return Verdict::kGoBack;
  fail_remotely(queue_pair_, status_of(syndrome), now_);
  return Verdict::kCarryOn;
}

Completer::Verdict Completer::handle_selective_nak(const wire::Packet& packet, uint64_t count) {
  Counters& counters = queue_pair_.device.counters;
  const auto ack = wire::decode_selective_ack(packet);
  const auto nak = wire::decode_selective_nak(packet);
  const bool offered = queue_pair_.device.config.recovery.mode != Recovery::kGoBackN;
  if ((!ack && !nak) || !offered || count + (ack ? ack->span() : nak->span) > stream_.highest) {
    ++counters.impossible_naks;
    return Verdict::kCarryOn;
  }
  ++counters.selective_naks_received;
  if (ack) return handle_selective_ack(packet, *ack, count);
  if (count < stream_.executed) return Verdict::kCarryOn;
  if (!complete_reported(count)) return Verdict::kGoBack;
  if (stream_.next <= count) return Verdict::kCarryOn;
  // Otherwise the peer had our hello and we lack its answer, or the pool is short.
  return selective_ != nullptr && selective_->handle_nak(*nak, count, now_) ? Verdict::kCarryOn
                                                                            : go_back_once();
}

Completer::Verdict Completer::handle_selective_ack(const wire::Packet& packet, const wire::SelectiveAck& ack,
                                                   uint64_t count) {
  const bool is_stale = count < stream_.executed;
  if (!is_stale && !complete_reported(count)) return Verdict::kGoBack;
  if (selective_ == nullptr) {
    const bool has_gap = !is_stale && stream_.next > count && (packet.trimmed || ack.span() != 0);
    return has_gap ? go_back_once() : Verdict::kCarryOn;
  }
  selective_->handle_ack(ack, count, now_);
  const uint64_t cause = stream_.count_of(ack.cause);
  if (packet.trimmed) return selective_->handle_trim(cause) ? Verdict::kCarryOn : Verdict::kGoBack;
  if (!ack.duplicate && cause < stream_.highest) cause_ = cause;
  return Verdict::kCarryOn;
}

bool Completer::complete_reported(uint64_t count) {
  return complete_executed(count) || handle_missing_response({count, count}) != Verdict::kGoBack;
}

Completer::Verdict Completer::handle_trimmed_response(uint64_t count) {
  if (selective_ != nullptr) return selective_->handle_trim(count) ? Verdict::kCarryOn : Verdict::kGoBack;
  return count == stream_.acknowledged ? Verdict::kGoBack : go_back_once();
}

Completer::Verdict Completer::handle_response(const wire::Packet& packet, uint64_t count) {
  if (!complete_executed(count)) return hold_response(packet, count);
  if (count != stream_.acknowledged || !take_response(packet) || selective_ == nullptr)
    return Verdict::kCarryOn;
  while (const auto held = selective_->early_responses.release(stream_.acknowledged)) {
    if (held->packet().psn == Psn(stream_.acknowledged) && !take_response(held->packet())) break;
  }
  return Verdict::kCarryOn;
}

Completer::Verdict Completer::hold_response(const wire::Packet& packet, uint64_t count) {
  queue_pair_.device.counters.out_of_order_received += packet.count;
  if (selective_ == nullptr) return go_back_once();
  for (uint32_t i = 0; i < packet.count; ++i) {
    const Span span{count + i, count + i + 1};
    const auto verdict = selective_->early_responses.hold(wire::slice(packet, i), span, stream_.acknowledged);
    // One that finds no room is as good as lost.
    selective_->handle_response(verdict == ReorderBuffer::Verdict::kDropped ? Span{span.end, span.end} : span,
                                now_);
  }
  return Verdict::kCarryOn;
}

bool Completer::take_response(const wire::Packet& packet) {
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
    queue_pair_.fail_send(status, now_);
    return false;
  }
  queue_pair_.counters.bytes_received += packet.length;
  stream_.acknowledged = end;
  if (!stream_.read_ends.empty() && stream_.read_ends.front() <= end) stream_.read_ends.pop_front();
  if (end == work.end()) queue_pair_.complete_send(now_);
  complete_executed(end);
  return true;
}

Completer::Verdict Completer::handle_missing_response(Span arrived) {
  if (selective_ == nullptr) return go_back_once();
  selective_->handle_response(arrived, now_);
  return Verdict::kCarryOn;
}

}  // namespace verbena::engine
