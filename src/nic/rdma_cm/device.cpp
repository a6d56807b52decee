#include "nic/rdma_cm/device.hpp"

#include <cerrno>

#include "nic/rdma_cm/addressing.hpp"
#include "nic/rdma_cm/answers.hpp"
#include "nic/verbs/explain.hpp"
#include "nic/verbs/fault_injection.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::rdma_cm {
namespace {

using verbs::explain;
using verbs::gid_index;
using wire::mtu_code;

/// Why the device cannot take a request, whoever listens.
std::optional<cm::RejectReason> objection_to(const cm::Message& request, uint8_t port_mtu) {
  if (request.kind == cm::Kind::kLookupRequest) return std::nullopt;
  if (request.terms.transport > cm::Transport::kUc) return cm::RejectReason::kInvalidTransport;
  if (request.terms.mtu_code == 0 || request.terms.mtu_code > port_mtu) return cm::RejectReason::kInvalidMtu;
  return std::nullopt;
}

/// Between this host's own addresses the links may report any of them, so messages there keep to GID 0.
wire::Path message_path(const runtime::Runtime& runtime, wire::Path path) {
  if (gid_index(runtime.gids(), path.destination))
    path.source = path.destination = runtime.gids().front().address;
  return path;
}

void post_lookup_reply(const Identifier& id, const cm::Message& reply) {
  const bool found = reply.status == cm::LookupStatus::kValid;
  EventParameters parameters{.ud = {}};
  if (found) {
    parameters.ud = {.qp_num = raw(reply.offer.queue_pair),
                     .qkey = reply.offer.queue_key,
                     .ah_attr = describe_path(*id.device, id.path())};
  }
  set_private_data(parameters.ud, reply.private_data);
  id.post(found ? EventCode::kEstablished : EventCode::kUnreachable, static_cast<int>(reply.status),
          parameters);
}

}  // namespace

Device::Device(runtime::Runtime& runtime, IdTable& ids, PortTable& ports, uint64_t seed)
    : runtime_(runtime), ids_(ids), ports_(ports), random_(seed), peers_(runtime) {
  handle_reopen();
  runtime.add_agent(*this);
}

Result<> Device::connect(Identifier& id, const rdma_ucm_conn_param& parameters) {
  if (id.stage != Stage::kRouteResolved) return refuse(EINVAL, "resolve the route first, and connect once");
  auto data = cm::encode_ip_header({id.source, id.destination.address}, private_data_of(parameters));
  const cm::Terms terms{
      .service_id = cm::service_id(id.port_space, id.destination.port),
      .transport = id.queue_pair_type == IBV_QPT_UC ? cm::Transport::kUc : cm::Transport::kRc,
      .mtu_code = mtu_code(runtime_.port_mtu()),
      .retry_count = std::min(parameters.retry_count, kMostRetries),
      .ack_timeout = id.options.ack_timeout.value_or(kDefaultAckTimeout)};
  const wire::Path path = message_path(runtime_, id.path());
  const Time now = runtime_.now();
  const auto connection = id.is_datagram()
                              ? manager_->look_up(path, terms.service_id, std::move(data), now)
                              : manager_->connect(path, terms, offer_from(parameters), std::move(data), now);
  if (!connection) return failure_of(connection);
  id.connection = *connection;
  id.stage = Stage::kConnecting;
  owners_[id.connection] = &id;
  return {};
}

Result<> Device::accept(Identifier& id, const rdma_ucm_accept& command) {
  // Without parameters, this is the active end saying that its queue pair is ready.
  if (!command.conn_param.valid) return manager_->confirm(id.connection, runtime_.now());
  auto accepted = manager_->accept(id.connection, offer_from(command.conn_param),
                                   private_data_of(command.conn_param), runtime_.now());
  if (!accepted) return accepted;
  id.uid = command.uid;
  if (id.is_datagram()) ports_.release(id);
  return {};
}

Result<> Device::reject(Identifier& id, const rdma_ucm_reject& command) {
  const auto reason = command.reason == 0 ? cm::RejectReason::kConsumer : cm::RejectReason(command.reason);
  if (reason != cm::RejectReason::kConsumer && reason != cm::RejectReason::kVendorOption) {
    return refuse(EINVAL, "a program cannot give reject reason {}", command.reason);
  }
  return manager_->reject(id.connection, reason, private_data_of(command), runtime_.now());
}

Result<> Device::disconnect(Identifier& id, const rdma_ucm_disconnect& /*command*/) {
  manager_->disconnect(id.connection, runtime_.now());
  return {};
}

Result<> Device::notify(Identifier& id, const rdma_ucm_notify& command) {
  if (command.event != IBV_EVENT_COMM_EST)
    return refuse(EINVAL, "only IBV_EVENT_COMM_EST concerns a connection");
  return manager_->establish(id.connection, runtime_.now());
}

void Device::release(Identifier& id) {
  peers_.unwatch(*connection_of(id));
  owners_.erase(id.connection);
  manager_->release(std::exchange(id.connection, {}), runtime_.now());
}

void Device::settle(Time now) {
  while (const auto event = manager_->poll_event()) handle_event(*event, now);
  while (const auto transmission = manager_->poll_transmission()) {
    runtime_.send_mad(transmission->path, cm::encode(transmission->message));
    // Within this host only the fault options lose a message.
    if (runtime_.options().link.faults.any() || !gid_index(runtime_.gids(), transmission->path.destination)) {
      last_messages_.note_sent(transmission->message, now);
    }
  }
  runtime_.wake_at(*this, std::min(manager_->next_deadline(), peers_.next_deadline()));
}

void Device::handle_mad(const wire::Path& path, const wire::Mad& mad, Time now) {
  const auto message = cm::decode(mad);
  if (!message) return;
  manager_->handle_message(path, *message, now);
  settle(now);
}

void Device::handle_timer(Time now) {
  for (const cm::CommunicationId orphan : peers_.poll_orphans(now)) manager_->handle_peer_gone(orphan, now);
  manager_->handle_timers(now);
  last_messages_.forget_answered(*manager_);
  settle(now);
}

void Device::handle_reopen() {
  const uint64_t guid = be64toh(verbs::node_guid(runtime_.device()));
  manager_.emplace(cm::ManagerConfig{.process = runtime_.slot(), .guid = guid, .seed = random_.next()});
}

void Device::handle_exit(Time now) {
  ids_.for_each([&](Identifier& id) {
    if (id.device == &runtime_ && connection_of(id) != nullptr) release(id);
    ports_.release(id);
  });
  settle(now);
}

void Device::describe(status::Description& description) const {
  for (const Identifier* id : ports_.listeners()) {
    if (id->claims[runtime_.device()]) description.listeners.push_back({id->source.address, id->source.port});
  }
}

void Device::handle_event(const cm::Event& event, Time now) {
  if (event.type == cm::EventType::kRequest) return handle_request(event, now);
  Identifier& id = *owners_.at(event.id);
  const cm::Connection& connection = *connection_of(id);
  if (connection.is_passive) ports_.release(id);
  if (connection.state >= cm::State::kTimeWait) peers_.unwatch(connection);
  EventParameters parameters{};
  switch (event.type) {
    case cm::EventType::kReply:
      if (id.is_datagram()) return post_lookup_reply(id, event.message);
      peers_.watch(connection, now);
      parameters.conn = describe_offer(event.message);
      set_private_data(parameters.conn, event.message.private_data);
      return id.post(EventCode::kConnectResponse, 0, parameters);
    case cm::EventType::kRejected:
      explain("rdma_cm", describe_rejection(id, event.message.reason));
      set_private_data(parameters.conn, event.message.private_data);
      return id.post(EventCode::kRejected, static_cast<int>(event.message.reason), parameters);
    case cm::EventType::kUnreachable:
      explain("rdma_cm", {fmt::format("{} does not answer", to_string(id.destination_gid)), ETIMEDOUT});
      return id.post(EventCode::kUnreachable, -ETIMEDOUT);
    case cm::EventType::kEstablished: return id.post(EventCode::kEstablished);
    case cm::EventType::kDisconnected: return id.post(EventCode::kDisconnected);
    case cm::EventType::kDisconnectTimedOut: return id.post(EventCode::kDisconnected, -ETIMEDOUT);
    case cm::EventType::kTimeWaitOver: return id.post(EventCode::kTimeWaitExit);
    case cm::EventType::kRequest: return;
  }
}

void Device::handle_request(const cm::Event& event, Time now) {
  const cm::Message& request = event.message;
  const auto header = cm::decode_ip_header(request.private_data);
  Identifier* listener =
      header ? ports_.find_listener(request.terms.service_id, header->destination) : nullptr;
  if (listener == nullptr || listener->is_datagram() != (request.kind == cm::Kind::kLookupRequest)) {
    return manager_->turn_away(event.id, cm::RejectReason::kInvalidServiceId, now);
  }
  if (!gid_index(runtime_.gids(), manager_->find(event.id)->path.source)) {
    return manager_->turn_away(event.id, cm::RejectReason::kInvalidGid, now);
  }
  if (const auto objection = objection_to(request, mtu_code(runtime_.port_mtu()))) {
    explain("rdma_cm",
            {fmt::format("rejected a request for transport {} and MTU code {}: the port takes RC (0) and "
                         "UC (1), and MTU codes up to {}",
                         static_cast<int>(request.terms.transport), request.terms.mtu_code,
                         mtu_code(runtime_.port_mtu()))});
    return manager_->turn_away(event.id, *objection, now);
  }
  if (listener->backlog == 0) return manager_->forget(event.id);
  // Releasing an unanswered request rejects it, as a program would.
  if (verbs::injects_rejection()) return manager_->release(event.id, now);
  announce(*listener, event, *header, now);
}

void Device::announce(Identifier& listener, const cm::Event& request, const cm::IpHeader& header, Time now) {
  const cm::Connection& connection = *manager_->find(request.id);
  Identifier& id = ids_.add({.port_space = listener.port_space,
                             .queue_pair_type = listener.queue_pair_type,
                             .stage = Stage::kConnecting,
                             .options = listener.options,
                             .source = socket_address(header.destination, listener.source.port),
                             .destination = socket_address(header.source.address, header.source.port),
                             .device = &runtime_,
                             .source_gid = connection.path.source,
                             .destination_gid = connection.path.destination,
                             .connection = request.id});
  if (gid_index(runtime_.gids(), id.destination_gid)) {
    id.source_gid = own_gid_for(runtime_, header.destination).value_or(id.source_gid);
    id.destination_gid = own_gid_for(runtime_, header.source.address).value_or(id.destination_gid);
  }
  if (id.options.type_of_service == 0) id.options.type_of_service = connection.path.traffic_class;
  owners_[id.connection] = &id;
  ports_.claim(id);  // Cannot fail: the listener has the claim already.

  EventParameters parameters{};
  const auto data = std::span(request.message.private_data).subspan(cm::IpHeader::kBytes);
  if (id.is_datagram()) {
    parameters.ud = {};
    set_private_data(parameters.ud, data);
  } else {
    peers_.watch(connection, now);
    parameters.conn = describe_offer(request.message);
    set_private_data(parameters.conn, data);
  }
  --listener.backlog;
  listener.queue->push({.owner = listener.handle,
                        .response = {.uid = listener.uid,
                                     .id = id.handle,
                                     .event = static_cast<uint32_t>(EventCode::kConnectRequest),
                                     .param = parameters}});
}

}  // namespace verbena::nic::rdma_cm
