#include "core/cm/state_machine.hpp"

#include <algorithm>
#include <cerrno>

#include "core/wire/timeout.hpp"

namespace verbena::cm {
namespace {

constexpr uint8_t kResponseTimeout = 19;        // 2.1 s
constexpr uint8_t kServiceTimeout = 24;         // 69 s, for a program that is slow to accept
constexpr uint8_t kLongestServiceTimeout = 27;  // 9 minutes
constexpr uint8_t kMaxRetries = 15;

bool says_nobody_listens(const Message& message) {
  if (message.kind == Kind::kLookupReply) return message.status == LookupStatus::kUnsupported;
  return message.kind == Kind::kReject && message.reason == RejectReason::kInvalidServiceId;
}

}  // namespace

Result<> check_fit(Kind kind, const PrivateData& data) {
  const size_t capacity = private_data_capacity(kind);
  if (data.size() <= capacity) return {};
  return refuse(EINVAL, "the private data is {} B too long for this message", data.size() - capacity);
}

void answer_stray(const wire::Path& back, const Message& message, Outbox& outbox) {
  if (message.kind != Kind::kReply && message.kind != Kind::kDisconnectRequest) return;
  const Message answer{.kind = message.kind == Kind::kReply ? Kind::kReject : Kind::kDisconnectReply,
                       .transaction = message.transaction,
                       .sender = message.receiver,
                       .receiver = message.sender,
                       .subject = Subject::kReply,
                       .reason = RejectReason::kInvalidCommunicationId};
  outbox.transmissions.push_back({back, answer});
}

void StateMachine::send_request(PrivateData data, Time now) {
  enter(State::kRequestSent, now);
  send(message_of(connection_.is_lookup ? Kind::kLookupRequest : Kind::kRequest, std::move(data)));
  resends_.emplace(config_, now);
  patient_until_ = now + config_.wait_for_listener;
}

void StateMachine::take_request(const Message& request) {
  connection_.state = State::kRequestReceived;
  connection_.path.traffic_class = request.path.traffic_class;
  connection_.peer_id = request.sender;
  connection_.is_lookup = request.kind == Kind::kLookupRequest;
  connection_.is_passive = true;
  connection_.terms = request.terms;
  connection_.remote = request.offer;
  connection_.transaction = request.transaction;
  report(EventType::kRequest, request);
}

Result<> StateMachine::accept(Offer offer, PrivateData data, Time now) {
  if (connection_.state != State::kRequestReceived) {
    return refuse(EINVAL, "no request waits for an answer: it was answered, or the peer withdrew it");
  }
  const Kind kind = connection_.is_lookup ? Kind::kLookupReply : Kind::kReply;
  if (auto fits = check_fit(kind, data); !fits) return fits;
  offer.starting_psn = connection_.local.starting_psn;
  connection_.local = offer;
  enter(connection_.is_lookup ? State::kTimeWait : State::kReplySent, now);
  send(message_of(kind, std::move(data)));
  if (!connection_.is_lookup) resends_.emplace(config_, now);
  return {};
}

Result<> StateMachine::confirm(Time now) {
  if (connection_.state != State::kReplyReceived) return refuse(EINVAL, "no reply waits to be confirmed");
  enter(State::kEstablished, now);
  send(message_of(Kind::kReadyToUse));
  return {};
}

Result<> StateMachine::reject(RejectReason reason, PrivateData data, Time now) {
  if (connection_.state >= State::kEstablished || (connection_.is_lookup && !connection_.is_passive)) {
    return refuse(EINVAL, "only a connection that is being set up can be rejected");
  }
  const Kind kind = connection_.is_lookup ? Kind::kLookupReply : Kind::kReject;
  if (auto fits = check_fit(kind, data); !fits) return fits;
  Message message = message_of(kind, std::move(data));
  message.reason = reason;
  message.status =
      reason == RejectReason::kInvalidServiceId ? LookupStatus::kUnsupported : LookupStatus::kRejected;
  if (connection_.state == State::kRequestReceived) message.subject = Subject::kRequest;
  if (connection_.state == State::kReplyReceived) message.subject = Subject::kReply;
  enter(State::kTimeWait, now);
  send(std::move(message));
  return {};
}

Result<> StateMachine::establish(Time now) {
  if (connection_.state == State::kEstablished)
    return refuse(EISCONN, "the connection is already established");
  if (connection_.state != State::kReplySent) return refuse(EINVAL, "the connection has not been accepted");
  enter(State::kEstablished, now);
  report(EventType::kEstablished);
  return {};
}

void StateMachine::disconnect(uint64_t transaction, Time now) {
  if (connection_.state == State::kEstablished) {
    enter(State::kDisconnectSent, now);
    connection_.transaction = transaction;
    Message request = message_of(Kind::kDisconnectRequest);
    request.offer.queue_pair = connection_.remote.queue_pair;
    send(std::move(request));
    resends_.emplace(config_, now);
  } else if (connection_.state == State::kDisconnectReceived) {
    enter(State::kTimeWait, now);
    send(message_of(Kind::kDisconnectReply));
  }
}

void StateMachine::release(uint64_t transaction, Time now) {
  released_ = true;
  const bool asking = connection_.state == State::kRequestSent;
  if (asking && connection_.is_lookup) return enter(State::kClosed, now);
  if (connection_.state >= State::kEstablished) return disconnect(transaction, now);
  reject(asking ? RejectReason::kTimeout : RejectReason::kConsumer, {}, now);
}

bool StateMachine::takes(const wire::Address& sender, const Message& message) const {
  const bool from_peer = connection_.path.destination == sender &&
                         (connection_.peer_id == CommunicationId{} || connection_.peer_id == message.sender);
  const bool fits = connection_.is_lookup == (message.kind == Kind::kLookupReply);
  return from_peer && fits && connection_.state != State::kClosed;
}

void StateMachine::handle_message(const Message& message, Time now) {
  const bool patient = connection_.state == State::kRequestSent && now < patient_until_;
  if (patient && says_nobody_listens(message)) return;
  switch (message.kind) {
    case Kind::kRequest:
    case Kind::kLookupRequest: return handle_repeated_request();
    case Kind::kReply:
    case Kind::kLookupReply: return handle_reply(message, now);
    case Kind::kReceipt: return handle_receipt(message, now);
    case Kind::kReject: return handle_reject(message, now);
    case Kind::kDisconnectRequest: return handle_disconnect_request(message, now);
    case Kind::kReadyToUse:
      if (connection_.state == State::kReplySent) establish(now);
      return;
    case Kind::kDisconnectReply:
      if (connection_.state != State::kDisconnectSent) return;
      enter(State::kTimeWait, now);
      return report(EventType::kDisconnected);
  }
}

void StateMachine::handle_deadline(Time now) {
  if (!resends_) {
    enter(State::kClosed, now);
    if (was_established_) report(EventType::kTimeWaitOver);
  } else if (resends_->has_given_up(now)) {
    report(was_established_ ? EventType::kDisconnectTimedOut : EventType::kUnreachable);
    last_sent_.reset();
    enter(State::kTimeWait, now);
  } else {
    repeat(last_sent_->kind);
    resends_->note_resend(now);
  }
}

void StateMachine::handle_repeated_request() {
  if (connection_.is_lookup) return repeat(Kind::kLookupReply);
  if (connection_.state == State::kRequestReceived) return ask_for_time(Subject::kRequest);
  repeat(connection_.state == State::kReplySent ? Kind::kReply : Kind::kReject);
}

void StateMachine::handle_reply(const Message& reply, Time now) {
  switch (connection_.state) {
    case State::kRequestSent:
      connection_.peer_id = reply.sender;
      connection_.remote = reply.offer;
      enter(connection_.is_lookup ? State::kTimeWait : State::kReplyReceived, now);
      return report(EventType::kReply, reply);
    case State::kReplyReceived: return ask_for_time(Subject::kReply);
    case State::kEstablished: return repeat(Kind::kReadyToUse);
    case State::kTimeWait:
      if (was_established_ || connection_.is_lookup || connection_.is_passive) return;
      if (connection_.peer_id != CommunicationId{}) return repeat(Kind::kReject);
      return answer_stray(connection_.path, reply, outbox_);
    default: return;
  }
}

void StateMachine::handle_receipt(const Message& receipt, Time now) {
  const State waiting = receipt.subject == Subject::kRequest ? State::kRequestSent : State::kReplySent;
  if (connection_.state != waiting) return;
  resends_->extend(now + wire::timeout_duration(std::min(receipt.timeout, kLongestServiceTimeout)));
}

void StateMachine::handle_reject(const Message& rejection, Time now) {
  if (connection_.state >= State::kTimeWait) return;
  if (connection_.state != State::kDisconnectReceived) {
    report(was_established_ ? EventType::kDisconnected : EventType::kRejected, rejection);
  }
  last_sent_.reset();
  enter(State::kTimeWait, now);
}

void StateMachine::handle_disconnect_request(const Message& request, Time now) {
  if (connection_.state == State::kTimeWait) return answer_stray(connection_.path, request, outbox_);
  if (request.offer.queue_pair != connection_.local.queue_pair) return;
  // Only an established end sends a DREQ, so it stands in for an RTU that was lost.
  if (connection_.state == State::kReplySent) establish(now);
  const bool crossed = connection_.state == State::kDisconnectSent;
  if (connection_.state != State::kEstablished && !crossed) return;
  connection_.transaction = request.transaction;
  enter(State::kDisconnectReceived, now);
  report(EventType::kDisconnected);
  if (crossed) disconnect(request.transaction, now);
}

void StateMachine::enter(State state, Time now) {
  connection_.state = state;
  was_established_ |= state == State::kEstablished;
  resends_.reset();
  time_wait_ends_ = state == State::kTimeWait ? now + config_.time_wait : kNever;
}

void StateMachine::report(EventType type, const Message& message) {
  if (!released_) outbox_.events.push_back({type, connection_.id, message});
}

Message StateMachine::message_of(Kind kind, PrivateData data) const {
  return {.kind = kind,
          .transaction = connection_.transaction,
          .sender = connection_.id,
          .receiver = connection_.peer_id,
          .guid = config_.guid,
          .offer = connection_.local,
          .terms = connection_.terms,
          .path = connection_.path,
          .timeout = kResponseTimeout,
          .max_retries = kMaxRetries,
          .private_data = std::move(data)};
}

void StateMachine::send(Message message) {
  outbox_.transmissions.push_back({connection_.path, message});
  last_sent_ = std::move(message);
}

void StateMachine::repeat(Kind kind) {
  if (last_sent_ && last_sent_->kind == kind)
    outbox_.transmissions.push_back({connection_.path, *last_sent_});
}

void StateMachine::ask_for_time(Subject subject) {
  Message receipt = message_of(Kind::kReceipt);
  receipt.subject = subject;
  receipt.timeout = kServiceTimeout;
  outbox_.transmissions.push_back({connection_.path, std::move(receipt)});
}

}  // namespace verbena::cm
