#include "core/engine/stateless/server_host.hpp"

#include "core/engine/reliable/greeting.hpp"
#include "core/engine/stateless/messages.hpp"
#include "core/engine/transfer.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine::stateless {
namespace {

Server& server_of(Device& device) {
  if (!device.stateless_server) {
    device.stateless_server =
        std::make_unique<Server>(device.config, device.keys, device.tx_queues, device.host, device.counters);
  }
  return *device.stateless_server;
}

}  // namespace

ServerHost::ServerHost(QueuePair& queue_pair)
    : Timed(queue_pair.device.timers),
      queue_pair_(queue_pair),
      server_(server_of(queue_pair.device)),
      identity_{queue_pair.number, queue_pair.attributes.destination_qp,
                queue_pair.attributes.path.destination, server_.next_incarnation()},
      tx_queue_(queue_pair.device.tx_queues[queue_pair.route().tx_queue]),
      channel_(queue_pair, queue_pair.route(), kWorkRequest,
               server_.tokens().tag(identity_, Right::kQueues)) {
  ++queue_pair.device.counters.stateless_connections;
  send_context();
  if (queue_pair.spec.shared_receives == nullptr) lend_receives(kMaxLentReceives);
}

uint8_t ServerHost::access() const {
  const Attributes& attributes = queue_pair_.attributes;
  return attributes.access & (attributes.responder_resources > 0 ? kRemoteWrite | kRemoteRead : kRemoteWrite);
}

void ServerHost::send_context() {
  granted_access_ = access();
  encode(server_.context_for(identity_, queue_pair_.spec.domain, granted_access_), body_);
  channel_.push({.kind = Kind::kContext, .body = body_});
}

void ServerHost::handle_modified(Time /*now*/) {
  if (access() == granted_access_) return;
  server_.revoke_all();
  send_context();
}

void ServerHost::handle_hello(const wire::Hello& hello, Time now) {
  if (!hello.is_answer) send_hello(queue_pair_, tx_queue_, wire::kWantsStateless, true);
  channel_.rouse(now);
}

uint64_t ServerHost::grant(std::span<const Segment> segments, Domain domain, Right right) {
  body_.clear();
  for (const Segment& segment : segments) {
    Target target{segment.address, segment.length, segment.key, static_cast<uint32_t>(domain)};
    target.tag = server_.tokens().tag(identity_, right, target);
    append_grant(target, body_);
  }
  return granted_bytes(body_);
}

void ServerHost::handle_send_posted(Time now) {
  SendQueue& sends = queue_pair_.sends;
  while (queue_pair_.has_waiting_send()) {
    Work& work = sends.at(sends.started());
    const bool first = sends.started() == sends.head();
    check_segments(queue_pair_, work);
    if (work.is_local() || work.status != Status::kSuccess) {
      if (!first) break;
      finish_locally(queue_pair_, now);
    } else {
      if (!first && (work.flags & kFence) != 0) break;
      forward(work);
      sends.start_next();
    }
  }
  if (ping_at_ == kNever) expect_news(now);
}

void ServerHost::forward(const Work& work) {
  grant(work.segments(), queue_pair_.spec.domain, work.fetches() ? Right::kFill : Right::kFetch);
  Message message = message_for(Kind::kRequest, work);
  message.detail = queue_pair_.attributes.rnr_retry;
  message.body = work.is_inline() ? std::span(work.body(), work.length) : body_;
  channel_.push(message);
}

void ServerHost::expect_news(Time now) {
  // The client moves the bytes, so its death would otherwise go unnoticed.
  const Time timeout =
      timeout_after(now, queue_pair_.attributes.timeout, queue_pair_.device.config.min_timeout);
  const bool waits = queue_pair_.sends.head() != queue_pair_.sends.started() && timeout != kNever;
  ping_at_ = waits ? now + (timeout - now) / 4 : kNever;
  set_alarm(ping_at_);
}

void ServerHost::handle_timer(Time now) {
  if (now < ping_at_) return set_alarm(ping_at_);
  if (channel_.idle()) channel_.push({.kind = Kind::kPing});
  expect_news(now);
}

void ServerHost::handle_receive_posted(Time /*now*/) { lend_receives(kMaxLentReceives); }

void ServerHost::lend_receives(uint64_t wanted) {
  ReceiveQueue& queue = queue_pair_.receives();
  while (lent_.size() < std::min(wanted, kMaxLentReceives) && !queue.empty()) {
    const ReceiveRequest request = queue_pair_.take_receive();
    lent_.push_back({request.id, grant(request.segments, queue.domain(), Right::kFill)});
    channel_.push({.kind = Kind::kReceive, .body = body_});
  }
  queue_pair_.note_lent_receives(lent_.size());
}

void ServerHost::handle_packet(const wire::Packet& packet, Time now) {
  // Standard packets come from a client that has not had the hand-over yet.
  if (!is_control(packet.opcode)) return channel_.rouse(now);
  const auto receipt = channel_.handle_receipt(packet, now);
  if (!receipt) return;
  if (const auto message = channel_.offer(packet)) {
    const Outcome outcome = handle_message(*message, now);
    if (outcome != Outcome::kDone) {
      handle_receipt({.requests_done = receipt->requests_done}, now);
      channel_.receipt.failure = static_cast<uint8_t>(status_of(syndrome_of(outcome)));
      return queue_pair_.fail(now, event_of(outcome));
    }
    channel_.accept();
  }
  handle_receipt(*receipt, now);
}

void ServerHost::handle_receipt(const Receipt& receipt, Time now) {
  SendQueue& sends = queue_pair_.sends;
  const uint32_t done = receipt.requests_done - requests_done_;
  if (done > sends.started() - sends.head()) return;
  requests_done_ += done;
  for (uint32_t i = 0; i < done; ++i) {
    (sends.front().fetches() ? queue_pair_.counters.bytes_received : queue_pair_.counters.bytes_sent) +=
        sends.front().length;
    queue_pair_.complete_send(now);
  }
  if (receipt.failure != 0 && sends.head() != sends.started()) {
    return fail_remotely(queue_pair_, reported_status(receipt.failure), now);
  }
  if (done == 0) return;
  ping_at_ = kNever;
  handle_send_posted(now);
}

Outcome ServerHost::handle_message(const Message& message, Time now) {
  if (message.kind != Kind::kDone) queue_pair_.note_established();
  switch (message.kind) {
    case Kind::kReceived: return handle_received(message, now);
    case Kind::kAtomic: return run_atomic_message(queue_pair_, message, channel_.receipt.atomic_result);
    case Kind::kFault: return handle_fault(message, now);
    case Kind::kNeedReceive: handle_need(message); break;
    case Kind::kRenew: send_context(); break;
    default: break;
  }
  return Outcome::kDone;
}

void ServerHost::handle_need(const Message& message) {
  // The client has used some whose reports are yet to come.
  const uint32_t used = message.immediate - static_cast<uint32_t>(lent_.head_position());
  lend_receives(uint64_t{used} + message.length);
  // At the limit, each report lends another, or the client asks again.
  if (lent_.size() > used) return;
  const bool short_of_receives = queue_pair_.receives().empty();
  queue_pair_.device.counters.rnr_naks_sent += short_of_receives;
  channel_.push(
      {.kind = Kind::kNoReceive, .flags = short_of_receives, .detail = queue_pair_.attributes.min_rnr_timer});
}

Outcome ServerHost::handle_received(const Message& message, Time now) {
  if (lent_.empty()) return reject_request(queue_pair_, "completes a receive that was not lent");
  const auto verb = Verb(message.verb);
  Completion completion{.kind = CompletionKind::kReceive, .length = message.length};
  if (verb == Verb::kWriteImmediate) {
    completion.kind = CompletionKind::kReceiveWriteImmediate;
  } else if (!fits_receive(queue_pair_, message.length, lent_.front().capacity)) {
    complete_receive({.status = Status::kLocalLengthError, .kind = CompletionKind::kReceive}, false, now);
    return Outcome::kReceiveTooShort;
  }
  if (verb == Verb::kSendInvalidate) {
    const Outcome invalidated = invalidate_for_peer(queue_pair_, Key(message.immediate));
    if (invalidated != Outcome::kDone) return invalidated;
  }
  if (verb != Verb::kSend) {
    completion.flags = verb == Verb::kSendInvalidate ? kWithInvalidate : kWithImmediate;
    completion.immediate = message.immediate;
  }
  queue_pair_.counters.bytes_received += message.length;
  complete_receive(completion, (message.flags & kSolicited) != 0, now);
  return Outcome::kDone;
}

Outcome ServerHost::handle_fault(const Message& message, Time now) {
  if (message.flags != 0 && !lent_.empty()) {
    complete_receive({.status = Status::kLocalProtectionError, .kind = CompletionKind::kReceive}, false, now);
    return Outcome::kReceiveBroken;
  }
  if (Verdict(message.detail) != Verdict::kAccessError) return Outcome::kInvalidRequest;
  if (Verb(message.verb) != Verb::kWriteImmediate || lent_.empty()) return Outcome::kAccessError;
  complete_receive({.status = Status::kLocalAccessError, .kind = CompletionKind::kReceiveWriteImmediate},
                   false, now);
  return Outcome::kReceiveDenied;
}

void ServerHost::complete_receive(Completion completion, bool solicited, Time now) {
  completion.id = lent_.front().id;
  completion.source_qp = identity_.client;
  lent_.pop_front();
  queue_pair_.complete_receive(completion, solicited, now);
  if (queue_pair_.spec.shared_receives == nullptr) lend_receives(kMaxLentReceives);
}

void ServerHost::stop(Time now) {
  cancel_alarm();
  server_.revoke(identity_.incarnation);
  channel_.stop(now);
  for (; !lent_.empty(); lent_.pop_front()) {
    if (queue_pair_.state() == State::kError) queue_pair_.flush_receive(lent_.front().id, now);
  }
  queue_pair_.note_lent_receives(0);
}

}  // namespace verbena::engine::stateless
