#include "nic/rdma_cm/commands.hpp"

#include "nic/rdma_cm/answers.hpp"
#include "nic/rdma_cm/options.hpp"

namespace verbena::nic::rdma_cm {
namespace {

/// The command of rdma_write_cm_event, which older headers lack.
constexpr uint32_t kWriteEventCommand = 24;
struct WriteEvent {
  uint32_t id;
  uint32_t reserved;
  EventCode event;
  int32_t status;
  uint64_t argument;
};

/// A command for one id, with an overload for each kind.
struct IdCommand {
  Service& service;
  const Request& request;
  Identifier& id;

  Result<> run(const rdma_ucm_destroy_id& command) const {
    const rdma_ucm_destroy_id_resp response{id.events_reported};
    service.destroy(id);
    return request.respond(command.response, response);
  }

  Result<> run(const rdma_ucm_bind_ip& command) const { return bind(from_sockaddr(command.addr)); }
  Result<> run(const rdma_ucm_bind& command) const {
    return bind(from_sockaddr(command.addr, command.addr_size));
  }
  Result<> bind(const Result<SocketAddress>& address) const {
    return address ? service.addressing().bind(id, *address) : failure_of(address);
  }

  Result<> run(const rdma_ucm_resolve_ip& command) const {
    const bool has_source = command.src_addr.sin6_family != AF_UNSPEC;
    return resolve(has_source ? from_sockaddr(command.src_addr) : SocketAddress(),
                   from_sockaddr(command.dst_addr), command.timeout_ms);
  }
  Result<> run(const rdma_ucm_resolve_addr& command) const {
    return resolve(
        command.src_size != 0 ? from_sockaddr(command.src_addr, command.src_size) : SocketAddress(),
        from_sockaddr(command.dst_addr, command.dst_size), command.timeout_ms);
  }
  Result<> resolve(const Result<SocketAddress>& source, const Result<SocketAddress>& destination,
                   uint32_t milliseconds) const {
    if (!source || !destination) return failure_of(source ? destination : source);
    return service.addressing().resolve_address(
        id, source->family == AF_UNSPEC ? std::nullopt : std::optional(*source), *destination,
        std::chrono::milliseconds(milliseconds));
  }

  Result<> run(const rdma_ucm_join_ip_mcast& command) const {
    return join(command, from_sockaddr(command.addr));
  }
  Result<> run(const rdma_ucm_join_mcast& command) const {
    // Either kind of member can send, and librdmacm attaches no queue pair for one that only sends.
    if (command.join_flags >= RDMA_MC_JOIN_FLAG_RESERVED) {
      return refuse(EINVAL, "join_flags {} is no kind of membership", command.join_flags);
    }
    return join(command, from_sockaddr(command.addr, command.addr_size));
  }
  template <typename Command>
  Result<> join(const Command& command, const Result<SocketAddress>& group) const {
    const auto handle = group ? service.ids().join(id, command.uid, *group) : failure_of(group);
    return handle ? request.respond(command.response, rdma_ucm_create_id_resp{*handle}) : failure_of(handle);
  }

  Result<> run(const rdma_ucm_query& command) const {
    const cm::Connection* connection = service.connection_of(id);
    if (request.header.cmd == RDMA_USER_CM_CMD_QUERY_ROUTE) {
      return request.respond(command.response, describe_route(id, connection));
    }
    switch (command.option) {
      case RDMA_USER_CM_QUERY_ADDR: return request.respond(command.response, describe_addresses(id));
      case RDMA_USER_CM_QUERY_GID: return request.respond(command.response, describe_gids(id));
      case RDMA_USER_CM_QUERY_PATH:
        return request.respond(command.response, describe_path_record(id, connection));
      default: return refuse(ENOSYS, "there is no query {}", command.option);
    }
  }
  Result<> run(const rdma_ucm_init_qp_attr& command) const {
    const auto attributes = describe_transition(id, service.connection_of(id), command.qp_state);
    return attributes ? request.respond(command.response, *attributes) : failure_of(attributes);
  }

  Result<> run(const rdma_ucm_resolve_route& /*command*/) const { return Addressing::resolve_route(id); }
  Result<> run(const rdma_ucm_listen& command) const {
    return service.addressing().listen(id, command.backlog);
  }
  Result<> run(const rdma_ucm_set_option& command) const { return set_option(id, command); }
  Result<> run(const WriteEvent& command) const {
    if (command.event != EventCode::kUser && command.event != EventCode::kInternal) {
      return refuse(EINVAL, "a program can write only RDMA_CM_EVENT_USER");
    }
    EventParameters parameters{};
    std::memcpy(&parameters, &command.argument, sizeof command.argument);
    id.post(command.event, command.status, parameters);
    return {};
  }

  Result<> run(const rdma_ucm_connect& command) const {
    if (id.stage != Stage::kRouteResolved) return refuse(EINVAL, "resolve the route first, and connect once");
    return service.device_of(id)->connect(id, command.conn_param);
  }
  Result<> run(const rdma_ucm_accept& command) const { return on_connection(&Device::accept, command); }
  Result<> run(const rdma_ucm_reject& command) const { return on_connection(&Device::reject, command); }
  Result<> run(const rdma_ucm_disconnect& command) const {
    return on_connection(&Device::disconnect, command);
  }
  Result<> run(const rdma_ucm_notify& command) const { return on_connection(&Device::notify, command); }
  template <typename Command>
  Result<> on_connection(Result<> (Device::*act)(Identifier&, const Command&), const Command& command) const {
    if (service.connection_of(id) != nullptr) return (service.device_of(id)->*act)(id, command);
    return refuse(EINVAL, "the id has no connection, and no request waits on it");
  }
};

}  // namespace

Result<> execute(Service& service, EventQueue& queue, const Request& request) {
  const auto on_id = [&](const auto& command) -> Result<> {
    const auto id = service.ids().find(queue, command.id);
    return id ? IdCommand{service, request, **id}.run(command) : failure_of(id);
  };
  switch (request.header.cmd) {
    case RDMA_USER_CM_CMD_CREATE_ID: {
      const auto command = request.as<rdma_ucm_create_id>();
      const auto id = service.ids().create(queue, command);
      return id ? request.respond(command.response, rdma_ucm_create_id_resp{(*id)->handle}) : failure_of(id);
    }
    case RDMA_USER_CM_CMD_LEAVE_MCAST: {
      const auto command = request.as<rdma_ucm_destroy_id>();
      const auto reported = service.ids().leave(queue, command.id);
      return reported ? request.respond(command.response, rdma_ucm_destroy_id_resp{*reported})
                      : failure_of(reported);
    }
    case RDMA_USER_CM_CMD_DESTROY_ID: return on_id(request.as<rdma_ucm_destroy_id>());
    case RDMA_USER_CM_CMD_BIND_IP: return on_id(request.as<rdma_ucm_bind_ip>());
    case RDMA_USER_CM_CMD_BIND: return on_id(request.as<rdma_ucm_bind>());
    case RDMA_USER_CM_CMD_RESOLVE_IP: return on_id(request.as<rdma_ucm_resolve_ip>());
    case RDMA_USER_CM_CMD_RESOLVE_ADDR: return on_id(request.as<rdma_ucm_resolve_addr>());
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return on_id(request.as<rdma_ucm_resolve_route>());
    case RDMA_USER_CM_CMD_QUERY_ROUTE:
    case RDMA_USER_CM_CMD_QUERY: return on_id(request.as<rdma_ucm_query>());
    case RDMA_USER_CM_CMD_CONNECT: return on_id(request.as<rdma_ucm_connect>());
    case RDMA_USER_CM_CMD_LISTEN: return on_id(request.as<rdma_ucm_listen>());
    case RDMA_USER_CM_CMD_ACCEPT: return on_id(request.as<rdma_ucm_accept>());
    case RDMA_USER_CM_CMD_REJECT: return on_id(request.as<rdma_ucm_reject>());
    case RDMA_USER_CM_CMD_DISCONNECT: return on_id(request.as<rdma_ucm_disconnect>());
    case RDMA_USER_CM_CMD_INIT_QP_ATTR: return on_id(request.as<rdma_ucm_init_qp_attr>());
    case RDMA_USER_CM_CMD_SET_OPTION: return on_id(request.as<rdma_ucm_set_option>());
    case RDMA_USER_CM_CMD_NOTIFY: return on_id(request.as<rdma_ucm_notify>());
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return on_id(request.as<rdma_ucm_join_ip_mcast>());
    case RDMA_USER_CM_CMD_JOIN_MCAST: return on_id(request.as<rdma_ucm_join_mcast>());
    case kWriteEventCommand: return on_id(request.as<WriteEvent>());
    default: return refuse(ENOSYS, "command {} is not supported", request.header.cmd);
  }
}

std::string_view call_name(uint32_t command) {
  switch (command) {
    case RDMA_USER_CM_CMD_CREATE_ID: return "rdma_create_id";
    case RDMA_USER_CM_CMD_BIND:
    case RDMA_USER_CM_CMD_BIND_IP: return "rdma_bind_addr";
    case RDMA_USER_CM_CMD_RESOLVE_ADDR:
    case RDMA_USER_CM_CMD_RESOLVE_IP: return "rdma_resolve_addr";
    case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return "rdma_resolve_route";
    case RDMA_USER_CM_CMD_CONNECT: return "rdma_connect";
    case RDMA_USER_CM_CMD_LISTEN: return "rdma_listen";
    case RDMA_USER_CM_CMD_ACCEPT: return "rdma_accept";
    case RDMA_USER_CM_CMD_REJECT: return "rdma_reject";
    case RDMA_USER_CM_CMD_DISCONNECT: return "rdma_disconnect";
    case RDMA_USER_CM_CMD_INIT_QP_ATTR: return "rdma_init_qp_attr";
    case RDMA_USER_CM_CMD_SET_OPTION: return "rdma_set_option";
    case RDMA_USER_CM_CMD_NOTIFY: return "rdma_notify";
    case RDMA_USER_CM_CMD_JOIN_MCAST:
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return "rdma_join_multicast";
    case RDMA_USER_CM_CMD_MIGRATE_ID: return "rdma_migrate_id";
    default: return "rdma_cm";
  }
}

}  // namespace verbena::nic::rdma_cm
