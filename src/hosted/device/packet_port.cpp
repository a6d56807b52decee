#include "hosted/exchange/packet_port.hpp"

#include <sys/eventfd.h>

#include <cstring>

#include "hosted/device/adapter.hpp"
#include "hosted/kernel/scheduler.hpp"

namespace verbena::hosted::device {
namespace {

/// It ignores pauses, since the host holds its packets back meanwhile.
class OwnPacketPort final : public PacketPort, public kernel::Peripheral {
 public:
  const engine::NicConfig& config() const override { return settings_.nic; }
  wire::Address address() const override { return sim::address_of(kernel::own_entry().host); }
  engine::Route route(const wire::Path& path) override {
    return ask_about_device(Request::kRoute, 0, path).route;
  }
  int descriptor() const override { return doorbell_; }

  const wire::Packet* receive() override {
    if (!waiting_.empty()) {
      taken_ = std::move(waiting_.front());
      waiting_.pop_front();
      return &taken_->packet();
    }
    uint64_t rings = 0;
    kernel::real(SYS_read, doorbell_, &rings, sizeof rings);
    return nullptr;
  }

  void send(const wire::Packet& packet, engine::TxQueueId tx_queue) override {
    kernel::in_kernel([&] {
      Record& record = prepare_departure(
          {.time = kernel::now(), .tx_queue = static_cast<uint32_t>(tx_queue), .packet = packet});
      if (packet.payload != nullptr) std::memcpy(record.payload(), packet.payload, packet.length);
      AdapterExchange& shared = kernel::exchange().adapter;
      shared.departures.commit(record);
      const uint32_t bytes =
          settings_.sizes->bytes(packet.opcode, packet.length);  // NOLINT(bugprone-unchecked-optional-access)
      kernel::note_work();
      kernel::spend(
          sim::to_duration(shared.ports[record.tx_queue / sim::kTxQueuesPerPort].serializer.time_for(bytes)));
    });
  }

 private:
  Picoseconds next_step() override {
    const Record* arrival = kernel::exchange().adapter.arrivals.front();
    return arrival != nullptr ? arrival->time : kEndOfTime;
  }

  void step() override {
    Mailbox& arrivals = kernel::exchange().adapter.arrivals;
    Record& record = *arrivals.front();
    arrivals.pop();
    if (record.kind != Record::Kind::kPacket || record.packet.trimmed) return;
    waiting_.emplace_back(record.unpack());
    if (waiting_.size() > 1) return;
    const uint64_t one = 1;
    kernel::real(SYS_write, doorbell_, &one, sizeof one);
    kernel::note_own_change();
  }

  const DeviceSettings settings_ = kernel::exchange().adapter.settings;
  const int doorbell_ = static_cast<int>(kernel::real(SYS_eventfd2, 0, EFD_NONBLOCK | EFD_CLOEXEC));
  std::deque<KeptPacket> waiting_;
  std::optional<KeptPacket> taken_;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] PacketPort* verbena_open_packet_port() {
  if (kernel::this_process->peripheral != nullptr || !ask_about_device(Request::kOpenDevice, 0).result)
    return nullptr;
  auto* port = new OwnPacketPort;
  kernel::this_process->peripheral = port;
  return port;
}

}  // namespace verbena::hosted::device
