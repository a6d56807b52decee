#include "tools/switch/hosted_switch.hpp"

#include <dlfcn.h>
#include <poll.h>
#include <sys/random.h>

#include "hosted/exchange/packet_port.hpp"
#include "os/clock.hpp"
#include "tools/switch/control_server.hpp"

namespace verbena::tools {
namespace {

/// What each member may have unacknowledged.
constexpr uint64_t kFabricWindowBytes = 1 << 20;

hosted::OpenPacketPort* find_packet_port() {
  return reinterpret_cast<hosted::OpenPacketPort*>(dlsym(RTLD_DEFAULT, hosted::kOpenPacketPortName));
}

class HostedSwitch final : multicast::SwitchHost {
 public:
  HostedSwitch(hosted::PacketPort& port, multicast::SwitchConfig config, bool quiet)
      : port_(port), quiet_(quiet), device_(std::move(config), *this), control_(device_) {}

  Result<> run(ControlListener listener, int stop) {
    log(fmt::format("listening at {}, TCP port {}", wire::to_string(listener.address), listener.port));
    if (auto started = control_.start(std::move(listener)); !started) return started;
    for (;;) {
      while (const wire::Packet* packet = port_.receive()) device_.handle_packet(*packet, os::now());
      device_.handle_timers(os::now());
      control_.tidy(os::now());
      const Time wake = std::min(device_.next_deadline(), control_.next_deadline());
      const timespec sleep = os::to_timespec(std::max(wake - os::now(), Duration::zero()));
      std::array<pollfd, 3> inputs{
          {{stop, POLLIN, 0}, {control_.descriptor(), POLLIN, 0}, {port_.descriptor(), POLLIN, 0}}};
      ppoll(inputs.data(), inputs.size(), wake != kNever ? &sleep : nullptr, nullptr);
      if (inputs[0].revents != 0) return {};
      if (inputs[1].revents != 0) control_.serve();
    }
  }

 private:
  void send(const wire::Packet& packet, uint32_t tx_queue) override {
    for (uint32_t index = 0; index < packet.count; ++index)
      port_.send(wire::slice(packet, index), engine::TxQueueId{tx_queue});
  }
  multicast::PeerRoute route(wire::Qpn /*local*/, const wire::Path& path, wire::Qpn /*remote*/) override {
    const engine::Route route = port_.route(path);
    return {.port = static_cast<uint32_t>(route.tx_queue),
            .features = route.peer_features,
            .window_bytes = kFabricWindowBytes};
  }
  void send_control(multicast::ClientId client, std::span<const std::byte> bytes) override {
    control_.send(client, bytes);
  }
  void disconnect(multicast::ClientId client) override { control_.disconnect(client); }
  void fill_random(std::span<std::byte> bytes) override {
    std::ignore = getrandom(bytes.data(), bytes.size(), 0);
  }
  void log(std::string_view line) override {
    if (!quiet_) fmt::print(stderr, "verbena switch: {}\n", line);
  }

  hosted::PacketPort& port_;
  bool quiet_;
  multicast::Switch device_;
  ControlServer control_;
};

}  // namespace

bool is_on_simulated_host() { return find_packet_port() != nullptr; }

Result<> run_hosted_switch(multicast::SwitchConfig config, uint16_t control_port, bool quiet, int stop) {
  hosted::PacketPort* port = find_packet_port()();
  if (port == nullptr) return fail("too many processes of this host have the device open");
  config.first_qpn = port->config().first_qpn;
  config.qpn_count = port->config().qpn_count;
  config.mtu = port->config().mtu;
  config.selective = port->config().recovery.mode != engine::Recovery::kGoBackN;
  return ControlListener::open({port->address()}, control_port).and_then([&](ControlListener listener) {
    return HostedSwitch(*port, std::move(config), quiet).run(std::move(listener), stop);
  });
}

}  // namespace verbena::tools
