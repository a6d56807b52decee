// What the manager does with each arriving message, in each state (IBA 12.9.7).
#include <algorithm>

#include "core/cm/manager.hpp"
#include "core/wire/timeout.hpp"

namespace verbena::cm {
namespace {

constexpr uint8_t kServiceTimeout = 24;         // 69 s, for a program that is slow to accept
constexpr uint8_t kLongestServiceTimeout = 27;  // 9 minutes

bool says_nobody_listens(const Message& message) {
  if (message.kind == Kind::kLookupReply) return message.status == LookupStatus::kUnsupported;
  return message.kind == Kind::kReject && message.reason == RejectReason::kInvalidServiceId;
}

}  // namespace

void Manager::handle_message(const wire::Path& path, const Message& message, Time now) {
  Connection* connection = receiver_of(path.source, message);
  if (connection == nullptr) {
    return handle_stray({.source = path.destination, .destination = path.source}, message, now);
  }
  const bool patient = connection->state == State::kRequestSent && now < connection->patient_until;
  if (patient && says_nobody_listens(message)) return;
  switch (message.kind) {
    case Kind::kRequest:
    case Kind::kLookupRequest: return handle_repeated_request(*connection);
    case Kind::kReply:
    case Kind::kLookupReply: return handle_reply(*connection, message, now);
    case Kind::kReceipt: return handle_receipt(*connection, message, now);
    case Kind::kReject: return handle_reject(*connection, message, now);
    case Kind::kDisconnectRequest: return handle_disconnect_request(*connection, message, now);
    case Kind::kReadyToUse:
      if (connection->state == State::kReplySent) establish(connection->id, now);
      return;
    case Kind::kDisconnectReply:
      if (connection->state != State::kDisconnectSent) return;
      enter(*connection, State::kTimeWait, now);
      return report(*connection, EventType::kDisconnected);
  }
}

void Manager::handle_peer_gone(CommunicationId id, Time now) {
  const auto found = connections_.find(id);
  if (found == connections_.end()) return;
  handle_reject(found->second, {.kind = Kind::kReject, .reason = RejectReason::kConsumer}, now);
}

Connection* Manager::receiver_of(const wire::Address& peer, const Message& message) {
  // A requester that gives up before any answer does not know our id.
  if (is_request(message.kind) || (message.kind == Kind::kReject && message.receiver == CommunicationId{})) {
    const auto known = passive_ends_.find({peer, message.sender, message.kind == Kind::kLookupRequest});
    return known == passive_ends_.end() ? nullptr : &connections_.at(known->second);
  }
  const auto found = connections_.find(message.receiver);
  if (found == connections_.end()) return nullptr;
  Connection& connection = found->second;
  const bool from_peer = connection.path.destination == peer &&
                         (connection.peer_id == CommunicationId{} || connection.peer_id == message.sender);
  const bool fits = connection.is_lookup == (message.kind == Kind::kLookupReply);
  return from_peer && fits && connection.state != State::kClosed ? &connection : nullptr;
}

void Manager::handle_stray(const wire::Path& back, const Message& message, Time now) {
  if (is_request(message.kind)) return handle_new_request(back, message, now);
  if (message.kind != Kind::kReply && message.kind != Kind::kDisconnectRequest) return;
  // The peer waits for an end that is gone. Tell it so.
  transmissions_.push_back({back,
                            {.kind = message.kind == Kind::kReply ? Kind::kReject : Kind::kDisconnectReply,
                             .transaction = message.transaction,
                             .sender = message.receiver,
                             .receiver = message.sender,
                             .subject = Subject::kReply,
                             .reason = RejectReason::kInvalidCommunicationId}});
}

void Manager::handle_new_request(const wire::Path& back, const Message& request, Time now) {
  if (connections_.size() >= config_.max_connections) return;
  // The path is the packet's, not the one written in the request, which could aim us at a third host.
  Connection& connection = create(back);
  connection.path.traffic_class = request.path.traffic_class;
  connection.peer_id = request.sender;
  connection.is_lookup = request.kind == Kind::kLookupRequest;
  connection.is_passive = true;
  connection.terms = request.terms;
  connection.remote = request.offer;
  connection.transaction = request.transaction;
  enter(connection, State::kRequestReceived, now);
  passive_ends_[{back.destination, request.sender, connection.is_lookup}] = connection.id;
  report(connection, EventType::kRequest, request);
}

void Manager::handle_repeated_request(const Connection& connection) {
  if (connection.is_lookup) return repeat(connection, Kind::kLookupReply);
  if (connection.state == State::kRequestReceived) return ask_for_time(connection, Subject::kRequest);
  repeat(connection, connection.state == State::kReplySent ? Kind::kReply : Kind::kReject);
}

void Manager::handle_reply(Connection& connection, const Message& reply, Time now) {
  switch (connection.state) {
    case State::kRequestSent:
      connection.peer_id = reply.sender;
      connection.remote = reply.offer;
      enter(connection, connection.is_lookup ? State::kTimeWait : State::kReplyReceived, now);
      return report(connection, EventType::kReply, reply);
    case State::kReplyReceived: return ask_for_time(connection, Subject::kReply);
    case State::kEstablished: return repeat(connection, Kind::kReadyToUse);
    case State::kTimeWait:
      if (connection.was_established || connection.is_lookup || connection.is_passive) return;
      if (connection.peer_id != CommunicationId{}) return repeat(connection, Kind::kReject);
      return handle_stray(connection.path, reply, now);
    default: return;
  }
}

void Manager::handle_receipt(Connection& connection, const Message& receipt, Time now) {
  const State waiting = receipt.subject == Subject::kRequest ? State::kRequestSent : State::kReplySent;
  if (connection.state != waiting || connection.peer_asked_for_time) return;
  // Resends go on, because nothing else would repair a lost REJ.
  connection.peer_asked_for_time = true;
  connection.give_up_at = std::max(
      connection.give_up_at, now + wire::timeout_duration(std::min(receipt.timeout, kLongestServiceTimeout)));
}

void Manager::handle_reject(Connection& connection, const Message& rejection, Time now) {
  if (connection.state >= State::kTimeWait) return;
  if (connection.state != State::kDisconnectReceived) {
    report(connection, connection.was_established ? EventType::kDisconnected : EventType::kRejected,
           rejection);
  }
  connection.last_sent.reset();
  enter(connection, State::kTimeWait, now);
}

void Manager::handle_disconnect_request(Connection& connection, const Message& request, Time now) {
  if (connection.state == State::kTimeWait) return handle_stray(connection.path, request, now);
  if (request.offer.queue_pair != connection.local.queue_pair) return;
  // Only an established end sends a DREQ, so it stands in for an RTU that was lost.
  if (connection.state == State::kReplySent) establish(connection.id, now);
  const bool crossed = connection.state == State::kDisconnectSent;
  if (connection.state != State::kEstablished && !crossed) return;
  connection.transaction = request.transaction;
  enter(connection, State::kDisconnectReceived, now);
  report(connection, EventType::kDisconnected);
  if (crossed) disconnect(connection.id, now);
}

void Manager::repeat(const Connection& connection, Kind kind) {
  if (!connection.last_sent || connection.last_sent->kind != kind) return;
  transmissions_.push_back({connection.path, *connection.last_sent});
}

void Manager::ask_for_time(const Connection& connection, Subject subject) {
  Message receipt = message_for(connection, Kind::kReceipt);
  receipt.subject = subject;
  receipt.timeout = kServiceTimeout;
  transmissions_.push_back({connection.path, std::move(receipt)});
}

}  // namespace verbena::cm
