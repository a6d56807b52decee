#include "core/cm/manager.hpp"

#include <cerrno>

namespace verbena::cm {
namespace {

template <typename T>
std::optional<T> take_first(std::deque<T>& queue) {
  if (queue.empty()) return std::nullopt;
  std::optional<T> first = std::move(queue.front());
  queue.pop_front();
  return first;
}

}  // namespace

/// Access to one connection. When it ends, the manager's indexes follow what the connection did.
class Manager::Step {
 public:
  Step(Manager& manager, CommunicationId id) : manager_(manager), machine_(manager.machines_.at(id)) {
    manager_.timers_.erase({machine_.deadline(), id});
  }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step() {
    const Connection& connection = machine_.connection();
    if (machine_.is_finished()) {
      manager_.forget(connection.id);
    } else if (connection.state == State::kClosed) {
      manager_.unlist_passive_end(connection);
    } else if (machine_.deadline() != kNever) {
      manager_.timers_.emplace(machine_.deadline(), connection.id);
    }
  }
  StateMachine* operator->() const { return &machine_; }

 private:
  Manager& manager_;
  StateMachine& machine_;
};

Result<CommunicationId> Manager::connect(const wire::Path& path, const Terms& terms, const Offer& offer,
                                         PrivateData data, Time now) {
  return start({.path = path, .terms = terms, .local = offer}, std::move(data), now);
}

Result<CommunicationId> Manager::look_up(const wire::Path& path, uint64_t service_id, PrivateData data,
                                         Time now) {
  return start({.is_lookup = true, .path = path, .terms = {.service_id = service_id}}, std::move(data), now);
}

Result<CommunicationId> Manager::start(Connection connection, PrivateData data, Time now) {
  const auto fits = check_fit(connection.is_lookup ? Kind::kLookupRequest : Kind::kRequest, data);
  if (!fits) return failure_of(fits);
  if (machines_.size() >= config_.max_connections) {
    return refuse(ENOMEM, "{} connections are open or in time-wait, which is the limit", machines_.size());
  }
  connection.transaction = random_.next();
  const CommunicationId id = add(connection);
  Step(*this, id)->send_request(std::move(data), now);
  return id;
}

CommunicationId Manager::add(Connection connection) {
  while (connection.id == CommunicationId{} || machines_.contains(connection.id)) {
    connection.id = CommunicationId(uint32_t{config_.process} << 24 | random_.below(1 << 24));
  }
  connection.local.starting_psn = wire::Psn(random_.next());
  machines_.try_emplace(connection.id, connection, config_, outbox_);
  return connection.id;
}

Result<> Manager::accept(CommunicationId id, const Offer& offer, PrivateData data, Time now) {
  return Step(*this, id)->accept(offer, std::move(data), now);
}

Result<> Manager::confirm(CommunicationId id, Time now) { return Step(*this, id)->confirm(now); }

Result<> Manager::reject(CommunicationId id, RejectReason reason, PrivateData data, Time now) {
  return Step(*this, id)->reject(reason, std::move(data), now);
}

Result<> Manager::establish(CommunicationId id, Time now) { return Step(*this, id)->establish(now); }

void Manager::disconnect(CommunicationId id, Time now) { Step(*this, id)->disconnect(random_.next(), now); }

void Manager::release(CommunicationId id, Time now) {
  std::erase_if(outbox_.events, [id](const Event& event) { return event.id == id; });
  Step(*this, id)->release(random_.next(), now);
}

void Manager::turn_away(CommunicationId id, RejectReason reason, Time now) {
  reject(id, reason, {}, now);
  forget(id);
}

void Manager::forget(CommunicationId id) {
  const StateMachine& machine = machines_.at(id);
  timers_.erase({machine.deadline(), id});
  unlist_passive_end(machine.connection());
  machines_.erase(id);
}

void Manager::unlist_passive_end(const Connection& connection) {
  const auto listed =
      passive_ends_.find({connection.path.destination, connection.peer_id, connection.is_lookup});
  if (listed != passive_ends_.end() && listed->second == connection.id) passive_ends_.erase(listed);
}

void Manager::handle_message(const wire::Path& path, const Message& message, Time now) {
  if (const auto id = receiver_of(path.source, message))
    return Step(*this, *id)->handle_message(message, now);
  // The path is the packet's, not the one written in a request, which could aim us at a third host.
  const wire::Path back{.source = path.destination, .destination = path.source};
  if (!is_request(message.kind)) return answer_stray(back, message, outbox_);
  if (machines_.size() >= config_.max_connections) return;
  const CommunicationId id = add({.path = back});
  Step(*this, id)->take_request(message);
  passive_ends_[{path.source, message.sender, message.kind == Kind::kLookupRequest}] = id;
}

std::optional<CommunicationId> Manager::receiver_of(const wire::Address& peer, const Message& message) const {
  // A requester that gives up before any answer does not know our id.
  if (is_request(message.kind) || (message.kind == Kind::kReject && message.receiver == CommunicationId{})) {
    const auto known = passive_ends_.find({peer, message.sender, message.kind == Kind::kLookupRequest});
    return known == passive_ends_.end() ? std::nullopt : std::optional(known->second);
  }
  const auto found = machines_.find(message.receiver);
  if (found == machines_.end() || !found->second.takes(peer, message)) return std::nullopt;
  return message.receiver;
}

void Manager::handle_peer_gone(CommunicationId id, Time now) {
  if (!machines_.contains(id)) return;
  Step(*this, id)->handle_message({.kind = Kind::kReject, .reason = RejectReason::kConsumer}, now);
}

void Manager::handle_timers(Time now) {
  while (!timers_.empty() && timers_.begin()->first <= now) {
    Step(*this, timers_.begin()->second)->handle_deadline(now);
  }
}

std::optional<Event> Manager::poll_event() { return take_first(outbox_.events); }

std::optional<Transmission> Manager::poll_transmission() { return take_first(outbox_.transmissions); }

const Connection* Manager::find(CommunicationId id) const {
  const auto found = machines_.find(id);
  return found == machines_.end() ? nullptr : &found->second.connection();
}

}  // namespace verbena::cm
