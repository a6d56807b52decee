// An open /dev/infiniband/rdma_cm: decodes the commands that librdmacm writes (<rdma/rdma_user_cm.h>, ABI 4).
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>

#include <cerrno>
#include <mutex>

#include "nic/rdma_cm/answers.hpp"
#include "nic/rdma_cm/options.hpp"
#include "nic/rdma_cm/service.hpp"
#include "nic/verbs/device_file.hpp"
#include "nic/verbs/explain.hpp"
#include "nic/verbs/object.hpp"

namespace verbena::nic::verbs::ucm {
namespace {

/// Holds the runtime for one command, and sends what the command caused. A thread that is cancelled meanwhile
/// finishes the command first.
class Turn {
 public:
  Turn(runtime::Runtime& runtime, Service& service) : runtime_(runtime), service_(service) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    runtime_.lock();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    service_.settle(runtime_.now());
    runtime_.drive();
    runtime_.unlock();
    pthread_setcancelstate(cancel_state_, nullptr);
  }

 private:
  runtime::Runtime& runtime_;
  Service& service_;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

/// One write. Older libraries know shorter structures, whose missing fields count as zero.
struct Request {
  rdma_ucm_cmd_hdr header{};
  std::span<const std::byte> body;

  template <typename Command>
  Command as() const {
    Command command{};
    std::memcpy(&command, body.data(), std::min(sizeof command, body.size()));
    return command;
  }
  template <typename Response>
  Result<> respond(uint64_t address, const Response& response) const {
    const size_t bytes = std::min<size_t>(sizeof response, header.out);
    if (runtime::guarded_copy(reinterpret_cast<void*>(address), &response, bytes)) return {};
    return refuse(EFAULT, "the response cannot be written at {:#x}", address);
  }
};

std::string_view call_name(uint32_t command) {
  switch (command) {
    case RDMA_USER_CM_CMD_CREATE_ID: return "rdma_create_id";
    case RDMA_USER_CM_CMD_BIND_IP: return "rdma_bind_addr";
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
    case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return "rdma_join_multicast";
    case RDMA_USER_CM_CMD_MIGRATE_ID: return "rdma_migrate_id";
    default: return "rdma_cm";
  }
}

class Channel final : public DeviceFile {
 public:
  Channel(runtime::Runtime& runtime, Service& service, EventQueue queue)
      : runtime_(runtime), service_(service), queue_(std::move(queue)) {}
  ~Channel() override {
    if (runtime_.inherited()) return;
    const Turn turn(runtime_, service_);
    service_.destroy_all(queue_);
  }

  Result<size_t> write(std::span<const std::byte> bytes) override {
    Request request;
    if (bytes.size() < sizeof request.header) return refuse(EINVAL, "the write is shorter than a command");
    std::memcpy(&request.header, bytes.data(), sizeof request.header);
    request.body = bytes.subspan(sizeof request.header);
    const Result<> done = dispatch(request);
    if (done) return bytes.size();
    // An empty message marks what is no mistake of the program's.
    if (!done.error().message.empty()) explain(call_name(request.header.cmd), done.error());
    return failure_of(done);
  }

 private:
  Result<> dispatch(const Request& request) {
    if (runtime_.inherited())
      return refuse(EACCES, "an event channel cannot be used after fork; open a new one");
    if (request.header.in > request.body.size()) return refuse(EINVAL, "the command is cut short");
    if (request.header.cmd == RDMA_USER_CM_CMD_GET_EVENT) return get_event(request);
    if (request.header.cmd == RDMA_USER_CM_CMD_MIGRATE_ID) return migrate(request);
    const Turn turn(runtime_, service_);
    switch (request.header.cmd) {
      case RDMA_USER_CM_CMD_CREATE_ID: return create_id(request);
      case RDMA_USER_CM_CMD_DESTROY_ID: return on_id(request, &Channel::destroy_id);
      case RDMA_USER_CM_CMD_BIND_IP: return on_id(request, &Channel::bind);
      case RDMA_USER_CM_CMD_RESOLVE_IP: return on_id(request, &Channel::resolve_address);
      case RDMA_USER_CM_CMD_RESOLVE_ROUTE: return on_id(request, &Channel::resolve_route);
      case RDMA_USER_CM_CMD_QUERY_ROUTE: return on_id(request, &Channel::query_route);
      case RDMA_USER_CM_CMD_CONNECT: return on_id(request, &Channel::connect);
      case RDMA_USER_CM_CMD_LISTEN: return on_id(request, &Channel::listen);
      case RDMA_USER_CM_CMD_ACCEPT: return on_id(request, &Channel::accept);
      case RDMA_USER_CM_CMD_REJECT: return on_id(request, &Channel::reject);
      case RDMA_USER_CM_CMD_DISCONNECT: return on_id(request, &Channel::disconnect);
      case RDMA_USER_CM_CMD_INIT_QP_ATTR: return on_id(request, &Channel::init_qp_attr);
      case RDMA_USER_CM_CMD_SET_OPTION: return on_id(request, &Channel::set_option);
      case RDMA_USER_CM_CMD_NOTIFY: return on_id(request, &Channel::notify);
      case RDMA_USER_CM_CMD_JOIN_IP_MCAST: return on_id(request, &Channel::join);
      case RDMA_USER_CM_CMD_LEAVE_MCAST: return leave(request);
      // librdmacm probes for AF_IB with this one. Refused, it keeps to the commands above.
      case RDMA_USER_CM_CMD_BIND: return Failure(Error{.code = EAFNOSUPPORT});
      default: return refuse(ENOSYS, "command {} is not supported", request.header.cmd);
    }
  }

  template <typename Command>
  Result<> on_id(const Request& request,
                 Result<> (Channel::*handle)(Identifier&, const Command&, const Request&)) {
    const auto command = request.as<Command>();
    const auto id = service_.find(queue_, command.id);
    return id ? (this->*handle)(**id, command, request) : failure_of(id);
  }

  Result<> get_event(const Request& request) {
    for (;;) {
      {
        const Turn turn(runtime_, service_);
        if (queue_.empty()) runtime_.drive();
        if (const auto event = service_.fetch_event(queue_)) {
          return request.respond(request.as<rdma_ucm_get_event>().response, *event);
        }
        if (!queue_.may_block()) return Failure(Error{.code = EAGAIN});
        runtime_.prepare_to_sleep();
      }
      if (auto woken = queue_.wait(); !woken) return woken;
    }
  }

  Result<> migrate(const Request& request) {
    const auto command = request.as<rdma_ucm_migrate_id>();
    const int old_descriptor = static_cast<int>(command.fd);
    // Outlives the turn, because closing a channel takes one.
    const auto old = std::dynamic_pointer_cast<Channel>(find_device_file(old_descriptor));
    if (!old) return refuse(EINVAL, "descriptor {} is not an event channel", old_descriptor);
    const Turn turn(runtime_, service_);
    const auto id = service_.find(old->queue_, command.id);
    if (!id) return failure_of(id);
    service_.migrate(**id, queue_);
    return request.respond(command.response, rdma_ucm_migrate_resp{(*id)->events_reported});
  }

  Result<> create_id(const Request& request) {
    const auto command = request.as<rdma_ucm_create_id>();
    const auto id = service_.create(queue_, command);
    return id ? request.respond(command.response, rdma_ucm_create_id_resp{(*id)->handle}) : failure_of(id);
  }
  Result<> destroy_id(Identifier& id, const rdma_ucm_destroy_id& command, const Request& request) {
    const rdma_ucm_destroy_id_resp response{id.events_reported};
    service_.destroy(id);
    return request.respond(command.response, response);
  }
  Result<> bind(Identifier& id, const rdma_ucm_bind_ip& command, const Request&) {
    const auto address = from_sockaddr(command.addr);
    return address ? service_.bind(id, *address, true) : failure_of(address);
  }
  Result<> resolve_address(Identifier& id, const rdma_ucm_resolve_ip& command, const Request&) {
    const auto destination = from_sockaddr(command.dst_addr);
    if (!destination) return failure_of(destination);
    if (command.src_addr.sin6_family == AF_UNSPEC)
      return service_.resolve_address(id, std::nullopt, *destination);
    const auto source = from_sockaddr(command.src_addr);
    return source ? service_.resolve_address(id, *source, *destination) : failure_of(source);
  }
  Result<> resolve_route(Identifier& id, const rdma_ucm_resolve_route&, const Request&) {
    return service_.resolve_route(id);
  }
  Result<> query_route(Identifier& id, const rdma_ucm_query& command, const Request& request) {
    return request.respond(command.response, describe_route(runtime_, id, service_.connection_of(id)));
  }
  Result<> connect(Identifier& id, const rdma_ucm_connect& command, const Request&) {
    return service_.connect(id, command.conn_param);
  }
  Result<> listen(Identifier& id, const rdma_ucm_listen& command, const Request&) {
    return service_.listen(id, command.backlog);
  }
  Result<> accept(Identifier& id, const rdma_ucm_accept& command, const Request&) {
    return service_.accept(id, command);
  }
  Result<> reject(Identifier& id, const rdma_ucm_reject& command, const Request&) {
    return service_.reject(id, command);
  }
  Result<> disconnect(Identifier& id, const rdma_ucm_disconnect&, const Request&) {
    return service_.disconnect(id);
  }
  Result<> init_qp_attr(Identifier& id, const rdma_ucm_init_qp_attr& command, const Request& request) {
    const auto attributes = describe_transition(runtime_, id, service_.connection_of(id), command.qp_state);
    return attributes ? request.respond(command.response, *attributes) : failure_of(attributes);
  }
  Result<> set_option(Identifier& id, const rdma_ucm_set_option& command, const Request&) {
    return ucm::set_option(id, command);
  }
  Result<> notify(Identifier& id, const rdma_ucm_notify& command, const Request&) {
    return service_.notify(id, command.event);
  }
  Result<> join(Identifier& id, const rdma_ucm_join_ip_mcast& command, const Request& request) {
    const auto group = from_sockaddr(command.addr);
    const auto handle = group ? service_.join(id, command.uid, *group) : failure_of(group);
    return handle ? request.respond(command.response, rdma_ucm_create_id_resp{*handle}) : failure_of(handle);
  }
  Result<> leave(const Request& request) {
    const auto command = request.as<rdma_ucm_destroy_id>();
    const auto reported = service_.leave(queue_, command.id);
    return reported ? request.respond(command.response, rdma_ucm_destroy_id_resp{*reported})
                    : failure_of(reported);
  }

  runtime::Runtime& runtime_;
  Service& service_;
  EventQueue queue_;
};

}  // namespace
}  // namespace verbena::nic::verbs::ucm

namespace verbena::nic::verbs {

Result<OpenDeviceFile> open_rdma_cm(int flags) {
  const auto runtime = attach_runtime();
  if (!runtime) return failure_of(runtime);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0), 0, ends) !=
      0) {
    return os::system_failure("open an event channel");
  }
  os::Descriptor programs_end(ends[0]);
  os::Descriptor our_end(ends[1]);
  auto copy = os::adopt(fcntl(programs_end.get(), F_DUPFD_CLOEXEC, 0), "open an event channel");
  if (!copy) return failure_of(copy);
  const std::lock_guard guard(**runtime);
  return OpenDeviceFile{programs_end.release(), std::make_shared<ucm::Channel>(
                                                    **runtime, ucm::Service::of(**runtime),
                                                    ucm::EventQueue(std::move(our_end), std::move(*copy)))};
}

}  // namespace verbena::nic::verbs
