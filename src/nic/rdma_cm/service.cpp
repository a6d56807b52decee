#include "nic/rdma_cm/service.hpp"

#include <unistd.h>

#include <cerrno>

#include "nic/verbs/device_file.hpp"
#include "nic/verbs/port.hpp"
#include "os/clock.hpp"

namespace verbena::nic::verbs {

void start_connection_service(runtime::Runtime& runtime) { ucm::Service::of(runtime); }

}  // namespace verbena::nic::verbs

namespace verbena::nic::verbs::ucm {
namespace {

/// Covers the peer's first two resends.
constexpr Duration kResendWindow = std::chrono::milliseconds(220);

Result<ibv_qp_type> queue_pair_type_for(const rdma_ucm_create_id& command) {
  switch (command.ps) {
    case RDMA_PS_TCP: return IBV_QPT_RC;
    case RDMA_PS_UDP:
    case RDMA_PS_IPOIB: return IBV_QPT_UD;
    case RDMA_PS_IB:
      if (command.qp_type >= IBV_QPT_RC && command.qp_type <= IBV_QPT_UD) return ibv_qp_type(command.qp_type);
      return refuse(EOPNOTSUPP, "queue-pair type {} is not RC, UC or UD", command.qp_type);
    default: return refuse(EINVAL, "{:#x} is not a port space", command.ps);
  }
}

}  // namespace

Service& Service::of(runtime::Runtime& runtime) {
  // A forked child gets a runtime of its own, and with it a service.
  static Service* current = nullptr;
  if (current == nullptr || &current->runtime_ != &runtime) {
    current = new Service(runtime, mix(getpid()) ^ os::now().time_since_epoch().count());
    runtime.add_agent(*current);
  }
  return *current;
}

Service::Service(runtime::Runtime& runtime, uint64_t seed)
    : runtime_(runtime),
      manager_({.process = runtime.slot(), .guid = be64toh(node_guid()), .seed = seed}),
      ports_(runtime, seed + 1),
      peers_(runtime) {}

Result<Identifier*> Service::create(EventQueue& queue, const rdma_ucm_create_id& command) {
  return queue_pair_type_for(command).map([&](ibv_qp_type type) {
    return &identifiers_.add(
        {.uid = command.uid, .queue = &queue, .port_space = command.ps, .queue_pair_type = type});
  });
}

Result<Identifier*> Service::find(const EventQueue& queue, uint32_t handle) const {
  Identifier* id = identifiers_.find(handle);
  if (id == nullptr) return refuse(ENOENT, "there is no id {}: it was destroyed", handle);
  if (id->queue != &queue) return refuse(EINVAL, "id {} belongs to another event channel", handle);
  return id;
}

void Service::destroy(Identifier& id) {
  const uint32_t handle = id.handle;
  if (id.queue != nullptr) {
    const auto is_its = [handle](const QueuedEvent& event) { return event.owner == handle; };
    for (const QueuedEvent& event : id.queue->extract(is_its)) {
      if (event.is(EventCode::kConnectRequest)) destroy(*identifiers_.find(event.response.id));
    }
  }
  memberships_.for_each([&](const Membership& membership) {
    if (membership.owner == handle) memberships_.remove(membership.handle);
  });
  drop_connection(id, runtime_.now());
  ports_.release(id);
  identifiers_.remove(handle);
}

void Service::destroy_all(const EventQueue& queue) {
  identifiers_.for_each([&](Identifier& id) {
    if (id.queue == &queue) destroy(id);
  });
}

void Service::drop_connection(Identifier& id, Time now) {
  const cm::Connection* connection = connection_of(id);
  if (connection == nullptr) return;
  peers_.unwatch(*connection);
  owners_.erase(id.connection);
  manager_.release(std::exchange(id.connection, {}), now);
}

void Service::migrate(Identifier& id, EventQueue& queue) {
  const auto is_its = [&](const QueuedEvent& event) { return event.owner == id.handle; };
  for (const QueuedEvent& event : id.queue->extract(is_its)) queue.push(event);
  id.queue = &queue;
}

std::optional<rdma_ucm_event_resp> Service::fetch_event(EventQueue& queue) {
  const auto event = queue.pop();
  if (!event) return std::nullopt;
  Identifier& owner = *identifiers_.find(event->owner);
  ++owner.events_reported;
  if (event->membership) ++memberships_.find(*event->membership)->events_reported;
  if (event->is(EventCode::kConnectRequest)) {
    ++owner.backlog;
    identifiers_.find(event->response.id)->queue = &queue;
  }
  return event->response;
}

void Service::post(const Identifier& id, EventCode code, int status, const Parameters& parameters) {
  // librdmacm cannot take an event for a connection that it has not accepted. The accept will fail instead.
  if (id.uid == 0) return;
  id.queue->push({.owner = id.handle,
                  .response = {.uid = id.uid,
                               .id = id.handle,
                               .event = static_cast<uint32_t>(code),
                               .status = static_cast<uint32_t>(status),
                               .param = parameters}});
}

void Service::settle(Time now) {
  while (const auto event = manager_.poll_event()) handle_manager_event(*event, now);
  while (const auto transmission = manager_.poll_transmission()) transmit(*transmission, now);
  runtime_.wake_at(*this, std::min(manager_.next_deadline(), peers_.next_deadline()));
}

void Service::transmit(const cm::Transmission& transmission, Time now) {
  const cm::Message& message = transmission.message;
  runtime_.send_mad(transmission.path, cm::encode(message));
  const bool is_last_word = message.kind == cm::Kind::kReject || message.kind == cm::Kind::kLookupReply ||
                            message.kind == cm::Kind::kDisconnectReply;
  if (!is_last_word && message.kind != cm::Kind::kDisconnectRequest) return;
  // Within this host only the fault options lose a message.
  if (!runtime_.options().link.faults.any() && gid_index(runtime_.gids(), transmission.path.destination))
    return;
  if (is_last_word) {
    answer_resends_until_ = now + kResendWindow;
  } else {
    unanswered_disconnects_.insert(message.sender);
  }
}

void Service::handle_mad(const wire::Path& path, const wire::Mad& mad, Time now) {
  const auto message = cm::decode(mad);
  if (!message) return;
  manager_.handle_message(path, *message, now);
  if (!is_disconnecting(message->receiver)) unanswered_disconnects_.erase(message->receiver);
  settle(now);
}

void Service::handle_timer(Time now) {
  for (const cm::CommunicationId orphan : peers_.poll_orphans(now)) manager_.handle_peer_gone(orphan, now);
  manager_.handle_timers(now);
  std::erase_if(unanswered_disconnects_, [this](cm::CommunicationId id) { return !is_disconnecting(id); });
  settle(now);
}

void Service::handle_exit(Time now) {
  identifiers_.for_each([&](Identifier& id) {
    drop_connection(id, now);
    ports_.release(id);
  });
  settle(now);
}

bool Service::has_unfinished_work() const {
  return !unanswered_disconnects_.empty() || os::now() < answer_resends_until_;
}

std::string Service::describe() const {
  std::string listeners;
  for (const Identifier* id : ports_.listeners()) {
    listeners += fmt::format(R"({}{{"address": "{}", "port": {}}})", listeners.empty() ? "" : ", ",
                             to_string(id->source.address), id->source.port);
  }
  return fmt::format(R"("rdma_cm_listeners": [{}], )", listeners);
}

bool Service::is_disconnecting(cm::CommunicationId id) const {
  const cm::Connection* connection = manager_.find(id);
  return connection != nullptr && connection->state == cm::State::kDisconnectSent;
}

}  // namespace verbena::nic::verbs::ucm
