#include "core/engine/reliable/responder.hpp"

namespace verbena::engine {

using wire::Operation;
using Cause = SelectiveResponder::Cause;

namespace {

/// Whether it needs nothing but to be placed, and can share an acknowledgement.
bool is_plain(const wire::Packet& packet) {
  return wire::service_of(packet.opcode) == wire::Service::kReliable &&
         wire::info(packet.opcode).operation <= Operation::kWrite && wire::info(packet.opcode).valid() &&
         !packet.congestion_experienced;
}

}  // namespace

Responder::Responder(QueuePair& queue_pair, const Route& route)
    : queue_pair_(queue_pair),
      expected_(queue_pair.attributes.receive_psn.value()),
      placement_(queue_pair),
      replies_(queue_pair, route) {}

void Responder::enable_selective(const Route& route, bool sends_bitmaps) {
  selective_ = std::make_unique<SelectiveResponder>(queue_pair_.device, route, sends_bitmaps);
}

uint32_t Responder::psns_of(const wire::Packet& packet) const {
  if (packet.opcode != wire::Opcode::kReadRequest) return packet.count;
  return wire::packets_for(packet.dma_length, queue_pair_.attributes.mtu);
}

size_t Responder::handle_requests(wire::Batch batch, Time now) {
  if (failing_) return 1;
  const wire::Packet& packet = batch.front();
  last_request_at_ = now;
  const int32_t ahead = packet.psn - expected();
  if (packet.trimmed) [[unlikely]] {
    handle_trimmed(packet, ahead, now);
  } else if (ahead == 0) [[likely]] {
    return handle_in_order(batch, now);
  } else if (ahead > 0) {
    handle_early(packet, ahead, now);
  } else if (psns_of(packet) <= static_cast<uint32_t>(-ahead)) {
    handle_duplicate(packet, now);
  } else {
    handle_partly_new(packet, -ahead, now);
  }
  return 1;
}

void Responder::handle_partly_new(const wire::Packet& packet, uint32_t behind, Time now) {
  // A READ is run again from its start.
  if (packet.opcode == wire::Opcode::kReadRequest) behind = 0;
  queue_pair_.device.counters.duplicates_received += behind;
  const wire::Packet rest = behind == 0 ? packet : wire::slice(packet, behind, packet.count - behind);
  handle_in_order({&rest, 1}, now);
}

[[gnu::flatten]] size_t Responder::handle_in_order(wire::Batch batch, Time now) {
  if (holds_packets() || first_trimmed_ != UINT64_MAX || !is_plain(batch.front())) batch = batch.first(1);
  size_t taken = 0;
  bool asked = false;
  do {
    if (!execute(batch[taken], now)) return taken + 1;
    asked |= batch[taken++].ack_request;
  } while (taken < batch.size() && is_plain(batch[taken]));

  const wire::Packet& last = batch[taken - 1];
  if (holds_packets()) [[unlikely]] {
    execute_held(last, now);
  } else if (expected_ == first_trimmed_) [[unlikely]] {
    ask_to_go_back(last, now);
  } else if ((asked || (last.congestion_experienced && selective_)) &&
             wire::info(last.opcode).operation <= Operation::kWrite) {
    acknowledge(last, now);
  }
  return taken;
}

void Responder::execute_held(const wire::Packet& packet, Time now) {
  bool asked = selective_->reports_each_packet() || packet.ack_request || packet.congestion_experienced;
  while (const auto held = selective_->early.release(expected_)) {
    const wire::Packet& request = held->packet();
    const bool overtaken = request.psn + psns_of(request) - expected() <= 0;
    if (!overtaken && !execute(request, now)) return;
    asked |= request.ack_request;
  }
  if (asked) report(packet, Cause::kArrival, now);
}

void Responder::handle_trimmed(const wire::Packet& packet, int32_t ahead, Time now) {
  if (ahead < 0) return handle_duplicate(packet, now);
  if (selective_ && selective_->sends_bitmaps() && !awaiting_resend_)
    return report(packet, Cause::kTrimmed, now);
  // A header overtakes the packets before it, so the NAK waits for them. Until the requester has gone back,
  // headers come in rising order, and its first NAK covers them.
  const uint64_t count = expected_ + ahead;
  const bool is_resend = std::exchange(last_trimmed_, count) >= count;
  if (ahead == 0) {
    awaiting_resend_ = false;
    ask_to_go_back(packet, now);
  } else if (!awaiting_resend_ || is_resend) {
    first_trimmed_ = first_trimmed_ > expected_ ? std::min(first_trimmed_, count) : count;
  }
}

bool Responder::execute(const wire::Packet& packet, Time now) {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  Outcome outcome = Outcome::kDone;
  if (opcode.operation <= Operation::kWrite) [[likely]] {
    outcome = placement_.place(packet, now);
  } else if (placement_.mid_message()) {
    outcome = reject_request(queue_pair_, "interrupts a message");
  } else if (replies_.full()) {
    return false;  // As if it were lost.
  } else {
    outcome =
        opcode.operation == Operation::kReadRequest ? execute_read(packet) : execute_atomic(packet, now);
  }
  return conclude(packet, outcome, now);
}

bool Responder::conclude(const wire::Packet& packet, Outcome outcome, Time now) {
  if (outcome != Outcome::kDone) [[unlikely]] {
    refuse_request(outcome, packet, now);
    return false;
  }
  // A resent READ may ask for more than its first copy did, and so start before the expected PSN.
  expected_ += packet.psn - expected() + int64_t{psns_of(packet)};
  msn_ += wire::info(packet.opcode).has(wire::kLast);
  awaiting_resend_ = false;
  return true;
}

Outcome Responder::execute_read(const wire::Packet& packet) {
  const Outcome outcome =
      check_read(queue_pair_, packet.remote_key, packet.remote_address, packet.dma_length);
  if (outcome != Outcome::kDone) return outcome;
  replies_.respond({.opcode = wire::Opcode::kReadResponseFirst,
                    .psn = packet.psn,
                    .msn = msn_ + (packet.psn == expected()),
                    .source = {packet.remote_address, packet.dma_length, packet.remote_key}});
  return outcome;
}

Outcome Responder::execute_atomic(const wire::Packet& packet, Time now) {
  uint64_t original = 0;
  const Outcome outcome = run_atomic(queue_pair_, packet, original);
  if (outcome != Outcome::kDone) return outcome;
  if (packet.opcode != wire::Opcode::kAtomicWrite) atomics_.add(packet.psn, original);
  answer_atomic(packet, original, now);
  return outcome;
}

void Responder::answer_atomic(const wire::Packet& packet, uint64_t original, Time now) {
  // An atomic write is answered like a READ of nothing.
  const bool writes = packet.opcode == wire::Opcode::kAtomicWrite;
  const Replies::Reply reply{
      .opcode = writes ? wire::Opcode::kReadResponseFirst : wire::Opcode::kAtomicAcknowledge,
      .psn = packet.psn,
      .msn = msn_ + (packet.psn == expected()),
      .words = {writes ? 0 : original}};
  writes ? replies_.respond(reply) : replies_.acknowledge(reply, packet, now);
}

void Responder::refuse_request(Outcome outcome, const wire::Packet& packet, Time now) {
  Counters& counters = queue_pair_.device.counters;
  Replies::Reply nak{.psn = packet.psn, .msn = msn_};
  if (selective_) selective_->clear();
  if (outcome == Outcome::kNotReady) {
    ++counters.rnr_naks_sent;
    nak.syndrome = wire::rnr_nak(queue_pair_.attributes.min_rnr_timer);
    awaiting_resend_ = true;
    nak_repeat_at_ = kNever;
  } else {
    ++counters.naks_sent;
    nak.syndrome = syndrome_of(outcome);
    nak.failure = outcome;
    failing_ = true;
  }
  replies_.acknowledge(nak, packet, now);
}

void Responder::handle_duplicate(const wire::Packet& packet, Time now) {
  queue_pair_.device.counters.duplicates_received += packet.count;
  const Operation operation = wire::info(packet.opcode).operation;
  if (operation == Operation::kReadRequest) {
    // It is read again. The region may rightly be gone by now, if the first answer arrived: that is no error.
    const MemoryAccess access =
        queue_pair_.access_to(packet.remote_key, packet.remote_address, packet.dma_length, kRemoteRead);
    const bool allowed = (queue_pair_.attributes.access & kRemoteRead) != 0 &&
                         (packet.dma_length == 0 || queue_pair_.device.keys.locate(access));
    if (allowed) execute_read(packet);
  } else if (operation == Operation::kAtomicWrite) {
    answer_atomic(packet, 0, now);
  } else if (operation > Operation::kWrite) {
    if (const auto original = atomics_.find(packet.psn)) answer_atomic(packet, *original, now);
  } else {
    selective_ ? report(packet, Cause::kDuplicate, now) : acknowledge(packet, now);
  }
}

void Responder::handle_early(const wire::Packet& packet, uint32_t ahead, Time now) {
  using enum ReorderBuffer::Verdict;
  Device& device = queue_pair_.device;
  device.counters.out_of_order_received += packet.count;
  if (!selective_ || awaiting_resend_) return ask_to_go_back(packet, now);

  Cause cause = Cause::kArrival;
  const bool fills_hole = !selective_->early.empty() && expected_ + ahead < selective_->early.end();
  for (uint32_t i = 0; i < packet.count; ++i) {
    const wire::Packet single = wire::slice(packet, i);
    const Span span{expected_ + ahead + i, expected_ + ahead + i + psns_of(single)};
    if (!selective_->fits_report(span, expected_)) {
      if (selective_->owes_report())
        report({.psn = Psn(span.first), .entropy = packet.entropy}, Cause::kArrival, now);
      replies_.keep_last();
      selective_->start_report();
    }
    const auto verdict = selective_->hold(single, span, expected_);
    if (verdict == kHeldAfterNewHole) cause = Cause::kNewHole;
    if (verdict == kDuplicate && cause != Cause::kNewHole) cause = Cause::kDuplicate;
  }
  if (selective_->early.empty()) return ask_to_go_back(packet, now);  // No room: this is go-back-N.
  if (device.config.recovery.mode == Recovery::kMeloPaper) {
    if (cause == Cause::kNewHole) return report(packet, cause, now);
    // No acknowledgement will echo this mark until the gap closes, and the sender must slow down before.
    if (packet.congestion_experienced)
      replies_.acknowledge({.opcode = wire::Opcode::kCongestionNotification}, packet, now);
  } else if (packet.ack_request || packet.congestion_experienced || cause == Cause::kDuplicate ||
             (selective_->reports_each_packet() && (cause == Cause::kNewHole || fills_hole))) {
    report(packet, cause, now);
  }
}

void Responder::ask_to_go_back(const wire::Packet& request, Time now) {
  if (awaiting_resend_ && now < nak_repeat_at_) return;
  const Duration interval = queue_pair_.device.config.recovery.nak_interval;
  awaiting_resend_ = true;
  first_trimmed_ = UINT64_MAX;
  nak_repeat_at_ = interval == Duration::zero() ? kNever : now + interval;
  ++queue_pair_.device.counters.naks_sent;
  replies_.acknowledge({.syndrome = wire::Syndrome::kSequenceError, .psn = expected(), .msn = msn_}, request,
                       now);
}

void Responder::acknowledge(const wire::Packet& request, Time now) {
  replies_.acknowledge({.replaceable = true, .psn = expected() - 1, .msn = msn_}, request, now);
}

void Responder::report(const wire::Packet& request, Cause cause, Time now) {
  const auto words = selective_->make_report(request.psn + (request.count - 1), cause, expected_);
  if (!words) return acknowledge(request, now);
  ++queue_pair_.device.counters.selective_naks_sent;
  // A later report says all that this one does, unless it names a hole or a packet of its own.
  const bool replaceable =
      cause != Cause::kTrimmed && (cause != Cause::kNewHole || selective_->sends_bitmaps());
  replies_.acknowledge({.opcode = wire::Opcode::kSelectiveNak,
                        .syndrome = wire::Syndrome::kSequenceError,
                        .replaceable = replaceable,
                        .psn = expected(),
                        .msn = msn_,
                        .words = *words},
                       request, now);
}

void Responder::stop(Time now) {
  Device& device = queue_pair_.device;
  replies_.stop();
  placement_.stop(now);
  if (selective_) selective_->clear();
  if (failing_ || last_request_at_ <= now - device.config.linger) return;
  wire::Packet ack{.opcode = wire::Opcode::kAcknowledge, .psn = expected() - 1, .msn = msn_};
  queue_pair_.address(ack);
  device.time_wait.keep({ack, &replies_.ack_tx_queue(), atomics_, last_request_at_ + device.config.linger},
                        now);
}

}  // namespace verbena::engine
