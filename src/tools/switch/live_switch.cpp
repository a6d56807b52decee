#include "tools/switch/live_switch.hpp"

#include <sodium.h>

#include <algorithm>
#include <cstdio>

#include "nic/link/shm/ring.hpp"
#include "nic/status/description.hpp"
#include "os/clock.hpp"

namespace verbena::tools {
namespace {

constexpr uint32_t kQueuePairsInSlot = 1 << 16;
constexpr int kBatchesBetweenPolls = 16;
constexpr Duration kLongestSwitchSleep = std::chrono::seconds(10);
// A ring keeps some of its bytes in reserve, and its reader gives room back in steps.
constexpr uint64_t kRingWindowBytes = uint64_t{nic::link::shm::kBulkBytes} * 5 / 8;

}  // namespace

Result<> LiveSwitch::open(multicast::SwitchConfig config, ControlListener listener) {
  if (sodium_init() < 0) return fail("cannot start libsodium");
  auto port = nic::link::Port::open(options_.link, *this);
  if (!port) return failure_of(port);
  port_ = std::move(*port);
  // Numbers start at random, so that resends to a dead switch miss the next one in its slot.
  const uint32_t offset = 2 + randombytes_uniform(kQueuePairsInSlot / 2);
  config.first_qpn = port_->slot() * kQueuePairsInSlot + offset;
  config.qpn_count = kQueuePairsInSlot - offset - 1;
  config.mtu = port_->addresses().mtu();
  config.selective = options_.nic.recovery.mode != engine::Recovery::kGoBackN;
  control_.emplace(device_.emplace(std::move(config), static_cast<multicast::SwitchHost&>(*this)));

  const std::string place = fmt::format("{}, TCP port {}", wire::to_string(listener.address), listener.port);
  if (auto started = control_->start(std::move(listener)); !started) return started;
  log("listening at " + place + (port_->addresses().is_chosen() ? "" : "; for other hosts, give --address"));
  return {};
}

bool LiveSwitch::forward() {
  int batches = 0;
  for (; batches < kBatchesBetweenPolls && port_->receive(now_ = os::now()); ++batches) {
    joiner_.flush();
    flush();
  }
  return batches > 0;
}

void LiveSwitch::run(int stop) {
  for (bool settled = false;;) {
    port_->set_sleeping(false);
    bool busy = forward();
    device_->handle_timers(now_);
    flush();
    port_->handle_timers(now_);
    joiner_.flush();
    flush();
    control_->tidy(now_);
    if (!busy) {
      port_->flush_capture();
      port_->set_sleeping(true);
      busy = forward();
    }

    const Time wake = std::min({device_->next_deadline(), port_->next_deadline(), control_->next_deadline(),
                                now_ + (settled ? kLongestSwitchSleep : nic::link::Port::kSettleTime)});
    const timespec sleep = os::to_timespec(busy ? Duration::zero() : std::max(wake - now_, Duration::zero()));
    const auto [doorbells, udp, other_udp] = port_->descriptors();
    std::array<pollfd, 5> inputs{
        {{stop, POLLIN, 0}, {control_->descriptor(), POLLIN, 0}, doorbells, udp, other_udp}};
    settled = ppoll(inputs.data(), inputs.size(), &sleep, nullptr) == 0 && !busy;
    now_ = os::now();
    if (inputs[0].revents != 0) return;
    if (inputs[1].revents != 0) control_->serve();
    flush();
    if (inputs[2].revents != 0) port_->serve(now_);
    joiner_.flush();
  }
}

nic::link::Outlet& LiveSwitch::open_outlet(engine::TxQueueId tx_queue) {
  nic::link::Outlet& outlet = port_->outlet(tx_queue);
  if (&outlet != unflushed_ || outlet.room_packets == 0) {
    flush();
    outlet.begin(now_);
    unflushed_ = &outlet;
  }
  return outlet;
}

void LiveSwitch::flush() {
  if (unflushed_ != nullptr) std::exchange(unflushed_, nullptr)->flush();
}

// The switch cannot wait for room. Without any it offers single packets, which the line of --rate queues and
// a full ring drops.
void LiveSwitch::send(const wire::Packet& packet, uint32_t port) {
  if (packet.destination_qp == wire::kManagementQp) {
    flush();
    port_->send(packet, now_);
    return;
  }
  for (uint32_t sent = 0; sent < packet.count;) {
    nic::link::Outlet& outlet = open_outlet(engine::TxQueueId{port});
    const uint32_t room = std::min(outlet.room_packets, outlet.room_bytes / std::max(packet.mtu, 1U));
    const uint32_t count = std::clamp(room, 1U, packet.count - sent);
    outlet.send(wire::slice(packet, sent, count));
    sent += count;
  }
}

multicast::PeerRoute LiveSwitch::route(wire::Qpn /*local*/, const wire::Path& path, wire::Qpn remote) {
  const engine::TxQueueId tx_queue = port_->tx_queue_to(path.destination, remote, now_);
  const engine::TxQueueConfig& config = port_->tx_queue_config(tx_queue);
  return {.port = static_cast<uint32_t>(tx_queue),
          .window_bytes = config.window_bytes != 0 ? config.window_bytes : kRingWindowBytes,
          .packet_overhead = config.packet_overhead};
}

void LiveSwitch::fill_random(std::span<std::byte> bytes) { randombytes_buf(bytes.data(), bytes.size()); }

void LiveSwitch::log(std::string_view line) {
  if (!quiet_) std::fputs(fmt::format("verbena switch: {}\n", line).c_str(), stderr);
}

std::vector<CounterValue> LiveSwitch::counters() const {
  std::vector<CounterValue> values;
  read_counters(port_->counters(), nic::link::counter_fields(), values);
  read_counters(device_->counters(), multicast::kCounterFields, values);
  return values;
}

bool LiveSwitch::handle_fault_command(const nic::link::FaultCommand& command) {
  using enum nic::link::FaultCommand::Kind;
  if (!port_->obey(command)) return false;
  if (command.kind == kPortDown || command.kind == kPortUp || command.kind == kReset) {
    port_->set_up(command.kind != kPortDown);
  }
  return true;
}

std::string LiveSwitch::describe() {
  return nic::status::to_json(*port_, {"switch", options_.link.mode, counters()});
}

}  // namespace verbena::tools
