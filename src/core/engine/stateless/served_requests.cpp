#include "core/engine/stateless/served_requests.hpp"

#include "core/engine/stateless/messages.hpp"
#include "core/engine/transfer.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine::stateless {
namespace {

// More than any send queue holds, so it only bounds what a broken server can pile up.
constexpr size_t kMaxRequests = 1 << 20;

bool returns_bytes(Verb verb) { return verb >= Verb::kRead && verb <= Verb::kFetchAdd; }

/// Whether its bytes move by puts or gets.
bool uses_chain(const Message& message) { return (message.flags & kInline) == 0 && message.length > 0; }

bool makes_sense(const Message& message) {
  const auto verb = Verb(message.verb);
  const bool is_inline = (message.flags & kInline) != 0;
  const uint64_t offered = is_inline ? message.body.size() : granted_bytes(message.body);
  if (offered < message.length || message.length > kMaxMessageBytes) return false;
  if (verb == Verb::kAtomicWrite) return is_inline;
  if (returns_bytes(verb)) return !is_inline && (verb == Verb::kRead || message.length == sizeof(uint64_t));
  return verb < Verb::kRead || verb == Verb::kSendInvalidate;
}

}  // namespace

ServedRequests::ServedRequests(ClientLink& link)
    : Timed(link.queue_pair.device.timers),
      chain(link, *this, true),
      link_(link),
      queue_pair_(link.queue_pair),
      placement_(link.queue_pair) {}

void ServedRequests::stop(Time now) {
  chain.stop();
  cancel_alarm();
  placement_.stop(now);
}

bool ServedRequests::handle_request(const Message& message, Time now) {
  if (!makes_sense(message) || requests_.size() == kMaxRequests) return false;
  Request& request = requests_.append();
  request.message = message;
  request.message.body = {};
  request.body.assign(message.body.begin(), message.body.end());
  request.admitted = false;
  advance(now);
  return true;
}

void ServedRequests::advance(Time now) {
  while (!requests_.empty() && !waits_for_receive_ && link_.channel.receipt.failure == 0) {
    Request& request = requests_.front();
    if (!request.admitted && !settle(admit(request, now), now)) return;
    request.admitted = true;
    if (uses_chain(request.message)) return chain.wake();
    ++cutting_;
    complete_oldest();
  }
}

Outcome ServedRequests::admit(Request& request, Time now) {
  const Message& message = request.message;
  if (request.verb() == Verb::kRead) {
    return check_read(queue_pair_, message.remote_key, message.remote_address, message.length);
  }
  if (returns_bytes(request.verb()) || request.verb() == Verb::kAtomicWrite) {
    return run_atomic_message(queue_pair_, message, request.atomic_result);
  }
  if (uses_chain(message)) return Outcome::kDone;
  Outcome outcome = Outcome::kDone;
  do {
    const uint32_t length = std::min(message.length - placed_, queue_pair_.attributes.mtu);
    outcome = place(request, request.body.data() + placed_, length, now);
  } while (outcome == Outcome::kDone && placed_ < message.length);
  return outcome;
}

bool ServedRequests::next_step(Step& step, Time /*now*/) {
  if (cutting_ == requests_.tail_position()) return false;
  const Request& request = requests_.at_position(cutting_);
  const bool is_put = returns_bytes(request.verb());
  // Gets may run ahead. What reads this end's memory waits for all that writes it.
  if (!uses_chain(request.message) || (is_put && !request.admitted)) return false;
  const uint32_t mtu = queue_pair_.attributes.mtu;
  step = {.request = cutting_,
          .request_offset = offset_,
          .length = std::min(request.message.length - offset_, mtu - offset_ % mtu),
          .is_put = is_put};
  step.aim_at_grants(request.body);
  offset_ += step.length;
  step.last = offset_ == request.message.length;
  if (step.last) {
    ++cutting_;
    offset_ = 0;
  }
  return true;
}

bool ServedRequests::load(const Step& step, wire::Packet& packet) {
  const Request& request = requests_.at_position(step.request);
  const Message& message = request.message;
  packet.length = step.length;
  if (request.verb() != Verb::kRead) {
    packet.payload = reinterpret_cast<const std::byte*>(&request.atomic_result) + step.request_offset;
    return true;
  }
  const Located found =
      locate(queue_pair_.device,
             queue_pair_.access_to(message.remote_key, message.remote_address + step.request_offset,
                                   step.length, kRemoteRead));
  packet.payload = found.bytes;
  return found.allowed;
}

void ServedRequests::handle_unreadable(const Step& /*step*/, Time now) {
  ++queue_pair_.device.counters.access_errors;
  settle(Outcome::kAccessError, now);
}

bool ServedRequests::finish(const Step& step, const std::byte* bytes, Time now) {
  if (!step.is_put && !settle(place(requests_.front(), bytes, step.length, now), now)) return false;
  if (step.last) {
    complete_oldest();
    advance(now);
  }
  return true;
}

Outcome ServedRequests::place(const Request& request, const std::byte* bytes, uint32_t length, Time now) {
  const Message& message = request.message;
  const uint32_t mtu = queue_pair_.attributes.mtu;
  const uint32_t begun = placed_ % mtu;
  const uint32_t end = placed_ + length;
  const bool last = end == message.length;
  const bool whole = last || end % mtu == 0;
  if (bytes != nullptr && (begun != 0 || !whole)) {
    partial_.resize(mtu);
    std::copy_n(bytes, length, &partial_[begun]);
    bytes = partial_.data();
  }
  Outcome outcome = Outcome::kDone;
  if (whole) {
    const auto operation = is_send(request.verb()) ? wire::Operation::kSend : wire::Operation::kWrite;
    outcome =
        placement_.place({.opcode = wire::message_opcode(wire::Service::kReliable, operation,
                                                         placed_ == begun, last, ending_of(request.verb())),
                          .solicited = (message.flags & kSolicited) != 0,
                          .length = begun + length,
                          .payload = bytes,
                          .remote_address = message.remote_address,
                          .remote_key = message.remote_key,
                          .dma_length = message.length,
                          .immediate = message.immediate},
                         now);
  }
  if (outcome == Outcome::kDone) placed_ = end;
  return outcome;
}

bool ServedRequests::settle(Outcome outcome, Time now) {
  if (outcome == Outcome::kDone) return true;
  if (outcome != Outcome::kNotReady) {
    link_.channel.receipt.failure = static_cast<uint8_t>(status_of(syndrome_of(outcome)));
    queue_pair_.fail(now, event_of(outcome));
  } else if (retries_.after_rnr(queue_pair_, requests_.front().message.detail)) {
    waits_for_receive_ = true;
    set_alarm(now + rnr_delay(queue_pair_.attributes.min_rnr_timer));
  } else {
    give_up(Status::kRnrRetryExceeded);
  }
  return false;
}

void ServedRequests::handle_refusal(const Step& /*step*/, Verdict /*verdict*/, Time /*now*/) {
  give_up(Status::kLocalProtectionError);
}

void ServedRequests::give_up(Status status) {
  link_.channel.receipt.failure = static_cast<uint8_t>(status);
  link_.channel.push({.kind = Kind::kDone});
}

void ServedRequests::complete_oldest() {
  requests_.pop_front();
  placed_ = 0;
  retries_.reset();
  ++link_.channel.receipt.requests_done;
  if (!link_.channel.has_unsent()) link_.channel.push({.kind = Kind::kDone});
}

void ServedRequests::handle_timer(Time now) {
  waits_for_receive_ = false;
  chain.resume();
  advance(now);
}

}  // namespace verbena::engine::stateless
