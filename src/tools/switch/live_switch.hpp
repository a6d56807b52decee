#pragma once

#include <memory>
#include <optional>

#include "core/multicast/burst_joiner.hpp"
#include "nic/link/port.hpp"
#include "nic/runtime/options.hpp"
#include "tools/switch/control_server.hpp"

namespace verbena::tools {

/// Drives a multicast::Switch from a port and a TCP listener, on one thread.
class LiveSwitch final : multicast::SwitchHost, nic::link::Receiver {
 public:
  LiveSwitch(nic::runtime::Options options, bool quiet) : options_(std::move(options)), quiet_(quiet) {}

  Result<> open(multicast::SwitchConfig config, ControlListener listener);
  /// Until `stop` is readable.
  void run(int stop);
  std::vector<CounterValue> counters() const;

 private:
  bool forward();
  nic::link::Outlet& open_outlet(engine::TxQueueId tx_queue);
  void flush();

  void handle_batch(wire::Batch batch) override {
    for (const wire::Packet& packet : batch) joiner_.add(packet);
  }
  std::string describe() override;
  bool handle_fault_command(const nic::link::FaultCommand& command) override;
  void explain(std::string_view cause) override { log(cause); }

  void send(const wire::Packet& packet, uint32_t port) override;
  multicast::PeerRoute route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) override;
  void send_control(multicast::ClientId client, std::span<const std::byte> bytes) override {
    control_->send(client, bytes);
  }
  void disconnect(multicast::ClientId client) override { control_->disconnect(client); }
  void fill_random(std::span<std::byte> bytes) override;
  void log(std::string_view line) override;

  nic::runtime::Options options_;
  bool quiet_;
  std::unique_ptr<nic::link::Port> port_;
  std::optional<multicast::Switch> device_;
  std::optional<ControlServer> control_;
  multicast::BurstJoiner joiner_{[this](const wire::Packet& burst) { device_->handle_packet(burst, now_); }};
  nic::link::Outlet* unflushed_ = nullptr;
  Time now_{};
};

}  // namespace verbena::tools
