// An open /dev/infiniband/rdma_cm, which librdmacm calls an event channel.
#include <fcntl.h>
#include <sys/socket.h>

#include <mutex>

#include "nic/rdma_cm/commands.hpp"
#include "nic/verbs/device_file.hpp"
#include "nic/verbs/object.hpp"
#include "nic/verbs/port.hpp"
#include "os/uncancellable.hpp"

namespace verbena::nic::rdma_cm {
namespace {

using runtime::Runtime;

/// Its ids may use any device, so it keeps them all open.
class Channel final : public verbs::DeviceFile {
 public:
  Channel(std::vector<Runtime::Handle> devices, Service& service, EventQueue queue)
      : devices_(std::move(devices)), service_(service), queue_(std::move(queue)) {}
  ~Channel() override {
    if (devices_.front()->inherited()) return;
    const Turn turn(*this);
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
    if (!done.error().message.empty()) verbs::explain(call_name(request.header.cmd), done.error());
    return failure_of(done);
  }

 private:
  /// Holds the lock for one command, and sends what the command caused. A thread that is cancelled meanwhile
  /// finishes the command first.
  class Turn {
   public:
    explicit Turn(Channel& channel) : lock_(*channel.devices_.front()), service_(channel.service_) {}
    ~Turn() { service_.settle(); }

   private:
    os::Uncancellable uncancellable_;
    std::lock_guard<Runtime> lock_;
    Service& service_;
  };

  Result<> dispatch(const Request& request) {
    if (devices_.front()->inherited()) {
      return refuse(EACCES, "an event channel cannot be used after fork; open a new one");
    }
    if (request.header.in > request.body.size()) return refuse(EINVAL, "the command is cut short");
    if (request.header.cmd == RDMA_USER_CM_CMD_GET_EVENT) return get_event(request);
    if (request.header.cmd == RDMA_USER_CM_CMD_MIGRATE_ID) return migrate(request);
    const Turn turn(*this);
    return execute(service_, queue_, request);
  }

  Result<> get_event(const Request& request) {
    for (;;) {
      {
        const Turn turn(*this);
        if (queue_.empty()) service_.settle();
        if (const auto event = service_.ids().fetch_event(queue_)) {
          return request.respond(request.as<rdma_ucm_get_event>().response, *event);
        }
        if (!queue_.may_block()) return Failure(Error{.code = EAGAIN});
        service_.prepare_to_sleep();
      }
      if (auto woken = queue_.wait(); !woken) return woken;
    }
  }

  Result<> migrate(const Request& request) {
    const auto command = request.as<rdma_ucm_migrate_id>();
    const int old_descriptor = static_cast<int>(command.fd);
    // Outlives the turn, because closing a channel takes one.
    const auto old = std::dynamic_pointer_cast<Channel>(verbs::find_device_file(old_descriptor));
    if (!old) return refuse(EINVAL, "descriptor {} is not an event channel", old_descriptor);
    const Turn turn(*this);
    const auto found = service_.ids().find(old->queue_, command.id);
    if (!found) return failure_of(found);
    Identifier& id = **found;
    for (const QueuedEvent& event : id.take_events()) queue_.push(event);
    id.queue = &queue_;
    return request.respond(command.response, rdma_ucm_migrate_resp{id.events_reported});
  }

  std::vector<Runtime::Handle> devices_;
  Service& service_;
  EventQueue queue_;
};

Result<verbs::OpenDeviceFile> open_channel(int flags) {
  std::vector<Runtime::Handle> devices;
  for (const size_t count = verbs::device_count(); devices.size() < count;) {
    auto device = verbs::open_runtime(devices.size());
    if (!device) return failure_of(device);
    devices.push_back(std::move(*device));
  }
  constexpr std::string_view kAction = "open an event channel";
  int ends[2] = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (flags & O_NONBLOCK ? SOCK_NONBLOCK : 0), 0, ends);
  auto programs_end = os::adopt(ends[0], kAction);
  auto our_end = os::adopt(ends[1], kAction);
  if (!programs_end || !our_end) return failure_of(our_end ? programs_end : our_end);
  auto copy = os::adopt(fcntl(programs_end->get(), F_DUPFD_CLOEXEC, 0), kAction);
  if (!copy) return failure_of(copy);
  std::unique_lock lock(*devices.front());
  Service& service = Service::current();
  lock.unlock();
  return verbs::OpenDeviceFile{programs_end->release(),
                               std::make_shared<Channel>(std::move(devices), service,
                                                         EventQueue(std::move(*our_end), std::move(*copy)))};
}

}  // namespace
}  // namespace verbena::nic::rdma_cm

verbena::Result<verbena::nic::verbs::OpenDeviceFile> verbena::nic::verbs::open_rdma_cm(int flags) {
  return rdma_cm::open_channel(flags);
}
