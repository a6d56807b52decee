#include "core/engine/reliable/responder.hpp"

namespace verbena::engine {

using wire::Operation;

Responder::Responder(QueuePair& queue_pair, const Route& route)
    : queue_pair_(queue_pair),
      expected_(queue_pair.attributes.receive_psn.value()),
      placement_(queue_pair),
      replies_(queue_pair, route) {}

void Responder::enable_selective() {
  Device& device = queue_pair_.device;
  early_ = std::make_unique<ReorderBuffer>(device.receive_pool, device.holding_area,
                                           device.config.recovery.mode == Recovery::kMeloPaper);
}

uint32_t Responder::psns_of(const wire::Packet& packet) const {
  if (packet.opcode != wire::Opcode::kReadRequest) return packet.count;
  return wire::packets_for(packet.dma_length, queue_pair_.attributes.mtu);
}

void Responder::handle_request(const wire::Packet& packet, Time now) {
  if (failing_) return;
  last_request_at_ = now;
  const int32_t ahead = packet.psn - expected();
  if (ahead == 0) [[likely]] {
    handle_in_order(packet, now);
  } else if (ahead > 0) {
    handle_early(packet, ahead, now);
  } else if (psns_of(packet) <= static_cast<uint32_t>(-ahead)) {
    handle_duplicate(packet, now);
  } else {
    handle_partly_new(packet, -ahead, now);
  }
}

void Responder::handle_partly_new(const wire::Packet& packet, uint32_t behind, Time now) {
  if (packet.opcode == wire::Opcode::kReadRequest) return handle_in_order(packet, now);
  queue_pair_.device.counters.duplicates_received += behind;
  handle_in_order(wire::slice(packet, behind, packet.count - behind), now);
}

[[gnu::flatten]] void Responder::handle_in_order(const wire::Packet& packet, Time now) {
  if (!execute(packet, now)) return;
  if (holds_packets()) [[unlikely]] {
    if (execute_held(now)) acknowledge(packet, false, now);
  } else if (packet.ack_request && wire::info(packet.opcode).operation <= Operation::kWrite) {
    acknowledge(packet, false, now);
  }
}

bool Responder::execute_held(Time now) {
  while (const auto held = early_->release(expected_)) {
    const wire::Packet& packet = held->packet();
    const bool overtaken = packet.psn + psns_of(packet) - expected() <= 0;
    if (!overtaken && !execute(packet, now)) return false;
  }
  return true;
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
  if (early_) early_->clear();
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
    saw_duplicate_ = true;
    acknowledge(packet, false, now);
  }
}

void Responder::handle_early(const wire::Packet& packet, uint32_t ahead, Time now) {
  using enum ReorderBuffer::Verdict;
  Device& device = queue_pair_.device;
  device.counters.out_of_order_received += packet.count;
  if (!early_ || awaiting_resend_) return ask_to_go_back(packet, now);

  bool new_hole = false;
  bool duplicate = false;
  for (uint32_t i = 0; i < packet.count; ++i) {
    const wire::Packet single = wire::slice(packet, i);
    const uint64_t first = expected_ + ahead + i;
    const auto verdict = early_->hold(single, {first, first + psns_of(single)}, expected_);
    new_hole |= verdict == kHeldAfterNewHole;
    duplicate |= verdict == kDuplicate;
  }
  saw_duplicate_ |= duplicate;
  if (early_->empty()) return ask_to_go_back(packet, now);  // No room: this is go-back-N.
  const bool chatty = device.config.recovery.mode == Recovery::kSelective;
  if (new_hole || (chatty && (packet.ack_request || duplicate))) {
    acknowledge(packet, new_hole, now);
  } else if (packet.congestion_experienced && !chatty) {
    // No acknowledgement will echo this mark until the gap closes, and the sender must slow down before.
    replies_.acknowledge({.opcode = wire::Opcode::kCongestionNotification}, packet, now);
  }
}

void Responder::ask_to_go_back(const wire::Packet& request, Time now) {
  if (awaiting_resend_ && now < nak_repeat_at_) return;
  const Duration interval = queue_pair_.device.config.recovery.nak_interval;
  awaiting_resend_ = true;
  nak_repeat_at_ = interval == Duration::zero() ? kNever : now + interval;
  ++queue_pair_.device.counters.naks_sent;
  replies_.acknowledge({.syndrome = wire::Syndrome::kSequenceError, .psn = expected(), .msn = msn_}, request,
                       now);
}

void Responder::acknowledge(const wire::Packet& request, bool names_new_hole, Time now) {
  Replies::Reply reply{.replaceable = !names_new_hole, .psn = expected() - 1, .msn = msn_};
  if (holds_packets() &&
      (names_new_hole || queue_pair_.device.config.recovery.mode == Recovery::kSelective)) {
    wire::SelectiveNak nak = early_->report(expected_);
    nak.saw_duplicate = std::exchange(saw_duplicate_, false);
    reply.opcode = wire::Opcode::kSelectiveNak;
    reply.syndrome = wire::Syndrome::kSequenceError;
    reply.psn = expected();
    reply.words = wire::encode_selective_nak(nak);
    ++queue_pair_.device.counters.selective_naks_sent;
  }
  replies_.acknowledge(reply, request, now);
}

void Responder::stop(Time now) {
  Device& device = queue_pair_.device;
  replies_.stop();
  placement_.stop(now);
  if (early_) early_->clear();
  if (failing_ || last_request_at_ <= now - device.config.linger) return;
  wire::Packet ack{.opcode = wire::Opcode::kAcknowledge, .psn = expected() - 1, .msn = msn_};
  queue_pair_.address(ack);
  device.time_wait.keep({ack, &replies_.ack_lane(), atomics_, last_request_at_ + device.config.linger}, now);
}

}  // namespace verbena::engine
