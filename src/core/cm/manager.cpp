// The manager's own side: what its user asks for, and what time does. Arriving messages are in arrivals.cpp.
#include "core/cm/manager.hpp"

#include <algorithm>
#include <cerrno>

namespace verbena::cm {
namespace {

constexpr uint8_t kResponseTimeout = 19;  // 2.1 s
constexpr uint8_t kMaxRetries = 15;

Result<> check_fit(Kind kind, const PrivateData& data) {
  const size_t capacity = private_data_capacity(kind);
  if (data.size() <= capacity) return {};
  return refuse(EINVAL, "the private data is {} B too long for this message", data.size() - capacity);
}

template <typename T>
std::optional<T> take_first(std::deque<T>& queue) {
  if (queue.empty()) return std::nullopt;
  std::optional<T> first = std::move(queue.front());
  queue.pop_front();
  return first;
}

}  // namespace

Result<CommunicationId> Manager::connect(const wire::Path& path, const Terms& terms, const Offer& offer,
                                         PrivateData data, Time now) {
  return start(
      {.kind = Kind::kRequest, .offer = offer, .terms = terms, .path = path, .private_data = std::move(data)},
      now);
}

Result<CommunicationId> Manager::look_up(const wire::Path& path, uint64_t service_id, PrivateData data,
                                         Time now) {
  return start({.kind = Kind::kLookupRequest,
                .terms = {.service_id = service_id},
                .path = path,
                .private_data = std::move(data)},
               now);
}

Result<CommunicationId> Manager::start(Message request, Time now) {
  if (const auto fits = check_fit(request.kind, request.private_data); !fits) return failure_of(fits);
  if (connections_.size() >= config_.max_connections) {
    return refuse(ENOMEM, "{} connections are open or in time-wait, which is the limit", connections_.size());
  }
  Connection& connection = create(request.path);
  connection.state = State::kRequestSent;
  connection.is_lookup = request.kind == Kind::kLookupRequest;
  connection.terms = request.terms;
  connection.patient_until = now + config_.wait_for_listener;
  request.offer.starting_psn = connection.local.starting_psn;
  connection.local = request.offer;
  connection.transaction = random_.next();
  send_until_answered(connection, message_for(connection, request.kind, std::move(request.private_data)),
                      now);
  return connection.id;
}

Result<> Manager::accept(CommunicationId id, const Offer& offer, PrivateData data, Time now) {
  Connection& connection = connections_.at(id);
  if (connection.state != State::kRequestReceived) {
    return refuse(EINVAL, "no request waits for an answer: it was answered, or the peer withdrew it");
  }
  const Kind kind = connection.is_lookup ? Kind::kLookupReply : Kind::kReply;
  if (auto fits = check_fit(kind, data); !fits) return fits;
  const wire::Psn starting_psn = connection.local.starting_psn;
  connection.local = offer;
  connection.local.starting_psn = starting_psn;
  Message reply = message_for(connection, kind, std::move(data));
  if (connection.is_lookup) {
    enter(connection, State::kTimeWait, now);
    send(connection, std::move(reply));
  } else {
    enter(connection, State::kReplySent, now);
    send_until_answered(connection, std::move(reply), now);
  }
  return {};
}

Result<> Manager::confirm(CommunicationId id, Time now) {
  Connection& connection = connections_.at(id);
  if (connection.state != State::kReplyReceived) return refuse(EINVAL, "no reply waits to be confirmed");
  enter(connection, State::kEstablished, now);
  send(connection, message_for(connection, Kind::kReadyToUse));
  return {};
}

Result<> Manager::reject(CommunicationId id, RejectReason reason, PrivateData data, Time now) {
  Connection& connection = connections_.at(id);
  if (connection.state >= State::kEstablished || (connection.is_lookup && !connection.is_passive)) {
    return refuse(EINVAL, "only a connection that is being set up can be rejected");
  }
  if (auto fits = check_fit(connection.is_lookup ? Kind::kLookupReply : Kind::kReject, data); !fits)
    return fits;
  send_reject(connection, reason, std::move(data), now);
  return {};
}

Result<> Manager::establish(CommunicationId id, Time now) {
  Connection& connection = connections_.at(id);
  if (connection.state == State::kEstablished)
    return refuse(EISCONN, "the connection is already established");
  if (connection.state != State::kReplySent) return refuse(EINVAL, "the connection has not been accepted");
  enter(connection, State::kEstablished, now);
  report(connection, EventType::kEstablished);
  return {};
}

void Manager::disconnect(CommunicationId id, Time now) {
  Connection& connection = connections_.at(id);
  if (connection.state == State::kEstablished) {
    enter(connection, State::kDisconnectSent, now);
    connection.transaction = random_.next();
    Message request = message_for(connection, Kind::kDisconnectRequest);
    request.offer.queue_pair = connection.remote.queue_pair;
    send_until_answered(connection, std::move(request), now);
  } else if (connection.state == State::kDisconnectReceived) {
    enter(connection, State::kTimeWait, now);
    send(connection, message_for(connection, Kind::kDisconnectReply));
  }
}

void Manager::release(CommunicationId id, Time now) {
  Connection& connection = connections_.at(id);
  connection.released = true;
  std::erase_if(events_, [id](const Event& event) { return event.id == id; });
  const bool asking = connection.state == State::kRequestSent;
  if (connection.state == State::kClosed || (asking && connection.is_lookup)) return forget(id);
  if (connection.state >= State::kEstablished) return disconnect(id, now);
  send_reject(connection, asking ? RejectReason::kTimeout : RejectReason::kConsumer, {}, now);
}

void Manager::turn_away(CommunicationId id, RejectReason reason, Time now) {
  send_reject(connections_.at(id), reason, {}, now);
  forget(id);
}

void Manager::forget(CommunicationId id) {
  Connection& connection = connections_.at(id);
  enter(connection, State::kClosed, {});
  connections_.erase(id);
}

void Manager::handle_timers(Time now) {
  while (!timers_.empty() && timers_.begin()->first <= now) {
    expire(connections_.at(timers_.begin()->second), now);
  }
}

void Manager::expire(Connection& connection, Time now) {
  if (connection.state == State::kTimeWait) {
    if (connection.released) return forget(connection.id);
    enter(connection, State::kClosed, now);
    if (connection.was_established) report(connection, EventType::kTimeWaitOver);
  } else if (now >= connection.give_up_at) {
    report(connection, connection.was_established ? EventType::kDisconnectTimedOut : EventType::kUnreachable);
    connection.last_sent.reset();
    enter(connection, State::kTimeWait, now);
  } else {
    transmissions_.push_back({connection.path, *connection.last_sent});
    connection.resend_interval = std::min(2 * connection.resend_interval, config_.longest_resend);
    set_deadline(connection, std::min(now + connection.resend_interval, connection.give_up_at));
  }
}

std::optional<Event> Manager::poll_event() { return take_first(events_); }

std::optional<Transmission> Manager::poll_transmission() { return take_first(transmissions_); }

const Connection* Manager::find(CommunicationId id) const {
  const auto found = connections_.find(id);
  return found == connections_.end() ? nullptr : &found->second;
}

Connection& Manager::create(const wire::Path& path) {
  CommunicationId id{};
  while (id == CommunicationId{} || connections_.contains(id)) {
    id = CommunicationId(uint32_t{config_.process} << 24 | random_.below(1 << 24));
  }
  return connections_[id] = {.id = id, .path = path, .local = {.starting_psn = wire::Psn(random_.next())}};
}

Message Manager::message_for(const Connection& connection, Kind kind, PrivateData data) const {
  return {.kind = kind,
          .transaction = connection.transaction,
          .sender = connection.id,
          .receiver = connection.peer_id,
          .guid = config_.guid,
          .offer = connection.local,
          .terms = connection.terms,
          .path = connection.path,
          .timeout = kResponseTimeout,
          .max_retries = kMaxRetries,
          .private_data = std::move(data)};
}

void Manager::send(Connection& connection, Message message) {
  transmissions_.push_back({connection.path, message});
  connection.last_sent = std::move(message);
}

void Manager::send_until_answered(Connection& connection, Message message, Time now) {
  send(connection, std::move(message));
  connection.resend_interval = config_.first_resend;
  connection.give_up_at = now + config_.give_up_after;
  set_deadline(connection, now + connection.resend_interval);
}

void Manager::send_reject(Connection& connection, RejectReason reason, PrivateData data, Time now) {
  Message message =
      message_for(connection, connection.is_lookup ? Kind::kLookupReply : Kind::kReject, std::move(data));
  message.reason = reason;
  message.status =
      reason == RejectReason::kInvalidServiceId ? LookupStatus::kUnsupported : LookupStatus::kRejected;
  if (connection.state == State::kRequestReceived) message.subject = Subject::kRequest;
  if (connection.state == State::kReplyReceived) message.subject = Subject::kReply;
  enter(connection, State::kTimeWait, now);
  send(connection, std::move(message));
}

void Manager::enter(Connection& connection, State state, Time now) {
  if (state == State::kClosed && connection.state != State::kClosed && connection.is_passive) {
    passive_ends_.erase({connection.path.destination, connection.peer_id, connection.is_lookup});
  }
  connection.state = state;
  connection.was_established |= state == State::kEstablished;
  set_deadline(connection, state == State::kTimeWait ? now + config_.time_wait : kNever);
}

void Manager::set_deadline(Connection& connection, Time deadline) {
  timers_.erase({connection.deadline, connection.id});
  connection.deadline = deadline;
  if (deadline != kNever) timers_.emplace(deadline, connection.id);
}

void Manager::report(const Connection& connection, EventType type, const Message& message) {
  if (!connection.released) events_.push_back({type, connection.id, message});
}

}  // namespace verbena::cm
