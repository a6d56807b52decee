#include "nic/runtime/driver.hpp"

#include <sys/random.h>

#include <algorithm>

#include "nic/runtime/description.hpp"
#include "nic/runtime/runtime.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::runtime {
namespace {

/// Three resends at the connection manager's time-out of 67 ms.
constexpr Duration kLinger = std::chrono::milliseconds(220);
/// Hardware answers within microseconds, but a process may first have to wait for a core.
constexpr Duration kMinTimeout = std::chrono::milliseconds(16);
/// Without faults of our own making, a short silence is far more often a peer without a core than a loss.
constexpr Duration kMinProbeDelayWithoutFaults = std::chrono::milliseconds(4);

Result<engine::NicConfig> live_config(const Options& options, const link::Port& port) {
  engine::NicConfig config = options.nic;
  if (getentropy(config.secret.data(), config.secret.size()) != 0 ||
      getentropy(&config.seed, sizeof config.seed) != 0) {
    return os::system_failure("get random bytes");
  }
  // Numbers start at random, so that resends to a dead process miss the next one in its slot.
  constexpr uint32_t kNumbersInSlot = 1 << 16;
  const auto offset = static_cast<uint32_t>((config.seed >> 32) % (kNumbersInSlot - kMaxQueuePairs));
  config.first_qpn = port.slot() * kNumbersInSlot + offset;
  config.qpn_count = kNumbersInSlot - offset;
  config.mtu = port.addresses().mtu();
  config.linger = kLinger;
  config.min_timeout = kMinTimeout;
  if (!options.link.faults.any()) config.recovery.min_probe_delay = kMinProbeDelayWithoutFaults;
  return config;
}

}  // namespace

Result<std::unique_ptr<Driver>> Driver::open(const Options& options) {
  std::unique_ptr<Driver> driver(new Driver(options));
  auto port = link::Port::open(options.link, *driver);
  if (!port) return failure_of(port);
  const auto config = live_config(options, **port);
  if (!config) return failure_of(config);
  driver->port_ = std::move(*port);
  driver->addresses_ = driver->port_->addresses();
  driver->slot_ = driver->port_->slot();
  driver->options_.nic = *config;
  driver->nic_.emplace(*config, static_cast<engine::Host&>(*driver));
  return driver;
}

bool Driver::transmit(Time now) {
  bool sent = false;
  for (const engine::LaneId lane : nic_->busy_lanes()) {
    link::Outlet& outlet = port_->outlet(lane);
    outlet.begin(now);
    if (outlet.room_packets == 0) continue;
    nic_->transmit(lane, outlet, now);
    outlet.flush();
    sent = true;
  }
  return sent;
}

Driver::Backlog Driver::backlog() {
  const auto lanes = nic_->busy_lanes();
  if (lanes.empty()) return Backlog::kNothing;
  const bool has_data = std::ranges::any_of(lanes, [&](engine::LaneId lane) { return nic_->has_data(lane); });
  return has_data ? Backlog::kData : Backlog::kAcknowledgements;
}

void Driver::handle_timers(Time now) {
  if (now >= nic_->next_deadline()) nic_->handle_timers(now);
  if (now >= agents_deadline_) wake_agents(now);
  port_->handle_timers(now);
}

Time Driver::next_deadline() const {
  return std::min({nic_->next_deadline(), agents_deadline_, port_->next_deadline()});
}

void Driver::wake_at(Agent& agent, Time deadline) {
  agents_deadline_ = kNever;
  for (TimedAgent& timed : agents_) {
    if (timed.agent == &agent) timed.deadline = deadline;
    agents_deadline_ = std::min(agents_deadline_, timed.deadline);
  }
}

void Driver::wake_agents(Time now) {
  // A hook may add an agent.
  for (size_t i = 0; i < agents_.size(); ++i) {  // NOLINT(modernize-loop-convert)
    if (now < agents_[i].deadline) continue;
    wake_at(*agents_[i].agent, kNever);
    agents_[i].agent->handle_timer(now);
  }
}

void Driver::handle_fork() {
  port_->abandon();
  port_.reset();
  events_ = nullptr;
  for (const TimedAgent& timed : std::exchange(agents_, {})) timed.agent->handle_fork();
}

void Driver::handle_exit(Time now) {
  for (const TimedAgent& timed : std::vector(agents_)) timed.agent->handle_exit(now);
}

bool Driver::agents_have_work() const {
  return std::ranges::any_of(agents_,
                             [](const TimedAgent& timed) { return timed.agent->has_unfinished_work(); });
}

engine::Route Driver::route(wire::Qpn /*local*/, const wire::Path& path, wire::Qpn remote) {
  if (!port_) return {};
  const engine::LaneId lane = port_->lane_to(path.destination, remote, now());
  nic_->configure_lane(lane, port_->lane_config(lane));
  return {.lane = lane, .ack_lane = lane};
}

bool Driver::copy(void* to, const void* from, size_t bytes) { return os::guarded_copy(to, from, bytes); }

std::optional<uint64_t> Driver::fetch_add(uint64_t* target, uint64_t addend) {
  return os::guarded_fetch_add(target, addend);
}

std::optional<uint64_t> Driver::compare_swap(uint64_t* target, uint64_t expected, uint64_t desired) {
  return os::guarded_compare_swap(target, expected, desired);
}

void Driver::handle_completion_event(engine::CompletionQueue& queue) {
  if (events_ != nullptr) events_->handle_completion_event(queue);
}

void Driver::handle_event(engine::EventType type, void* owner) {
  if (events_ != nullptr) events_->handle_event(type, owner);
}

void Driver::handle_management_datagram(const wire::Packet& packet) {
  if (packet.length != wire::kMadBytes) return;
  std::copy_n(packet.payload, wire::kMadBytes, arrived_mad_.emplace().begin());
}

void Driver::handle_packet(const wire::Packet& packet) {
  short_write_came_ |= packet.opcode == wire::Opcode::kWriteOnly;
  if (packet.ack_request) requested_at_ = now_;
  nic_->handle_packet(packet, now_);
  if (!arrived_mad_) [[likely]] {
    return;
  }
  const wire::Mad mad = *std::exchange(arrived_mad_, std::nullopt);
  for (const TimedAgent& timed : std::vector(agents_)) timed.agent->handle_mad(packet.path, mad, now_);
}

void Driver::explain(wire::Qpn queue_pair, std::string_view cause) {
  Runtime::report(fmt::format("queue pair {:#x}: {}", raw(queue_pair), cause));
}

void Driver::explain(std::string_view cause) {
  if (options_.nic.explain) Runtime::report(cause);
}

std::string Driver::describe() {
  std::string members;
  for (const TimedAgent& timed : agents_) members += timed.agent->describe();
  return describe_nic(options_.link, *port_, *nic_).insert(1, members);
}

}  // namespace verbena::nic::runtime
