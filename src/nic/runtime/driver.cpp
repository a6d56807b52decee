#include "nic/runtime/driver.hpp"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>

#include "nic/link/liveness.hpp"
#include "nic/runtime/runtime.hpp"
#include "os/guarded.hpp"

namespace verbena::nic::runtime {
namespace {

/// Three resends at the usual ACK time-out of 67 ms.
constexpr Duration kLinger = std::chrono::milliseconds(220);
/// One at rdma_cm's of 537 ms, for go-back-N: it sends no probe before its time-out.
constexpr Duration kLingerWithoutProbes = std::chrono::milliseconds(700);
/// Hardware answers within microseconds, but a process may first have to wait for a core.
constexpr Duration kMinTimeout = std::chrono::milliseconds(16);
/// A sleeping thread wakes no more exactly than the first, and may wait for a core as long as the second.
constexpr Duration kTimerSlack = std::chrono::microseconds(100);
constexpr Duration kTimeSlice = std::chrono::milliseconds(4);
/// A delay shorter than this is more often a host's than a queue's.
constexpr Duration kHostJitter = std::chrono::milliseconds(1);
/// That of the DCQCN paper.
constexpr Duration kCnpInterval = std::chrono::microseconds(50);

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
  config.linger = config.recovery.mode == engine::Recovery::kGoBackN ? kLingerWithoutProbes : kLinger;
  config.min_timeout = kMinTimeout;
  config.adaptive_timeout = true;
  config.recovery.min_probe_delay = kTimerSlack;
  config.recovery.max_probe_delay = kTimeSlice;
  config.recovery.irn = {kTimeSlice, kMinTimeout};
  config.cnp_interval = kCnpInterval;
  return config;
}

}  // namespace

Driver::Driver(Options options) : options_(std::move(options)) {
  nic_.emplace(options_.nic, static_cast<engine::Host&>(*this));
  if (options_.adverse_timing) scrambler_.emplace(options_.link.faults.seed);
}

Result<> Driver::open() {
  auto port = link::Port::open(options_.link, *this);
  if (!port) return failure_of(port);
  const auto config = live_config(options_, **port);
  if (!config) return failure_of(config);
  nic_.emplace(*config, static_cast<engine::Host&>(*this));
  options_.nic = *config;
  port_ = std::move(*port);
  addresses_ = port_->addresses();
  slot_ = port_->slot();
  port_->set_up(is_port_up());
  has_other_peers_ = false;
  if (!options_.counters_path.empty()) {
    auto file = status::CountersFile::open(options_.counters_path);
    file ? void(counters_file_ = std::move(*file)) : Runtime::report(file.error().message);
  }
  for (const TimedAgent& timed : std::vector(agents_)) timed.agent->handle_reopen();
  return {};
}

void Driver::close() {
  handle_fault_command({.kind = link::FaultCommand::Kind::kReset});
  write_files();
  staged_.clear();
  port_.reset();
}

void Driver::write_files() {
  port_->flush_capture();
  if (!counters_file_) return;
  if (const auto added = counters_file_->add(counters()); !added) Runtime::report(added.error().message);
  counters_file_.reset();
}

std::vector<CounterValue> Driver::counters() const {
  std::vector<CounterValue> values;
  read_counters(port_ ? port_->counters() : link::Counters(), link::counter_fields(), values);
  read_counters(nic_->counters(), engine::counter_fields(), values);
  return values;
}

bool Driver::set_outage(Outage outage, bool lasts) {
  const bool was_up = is_port_up();
  const auto bit = static_cast<unsigned>(outage);
  outages_ = lasts ? outages_ | bit : outages_ & ~bit;
  if (is_port_up() == was_up) return false;
  if (port_) port_->set_up(!was_up);
  if (events_ != nullptr) events_->handle_port_event(!was_up);
  return true;
}

bool Driver::take_turns(Time now, bool flushes) {
  bool sent = false;
  for (const engine::TxQueueId tx_queue : nic_->busy_tx_queues()) {
    link::Outlet& outlet = port_->outlet(tx_queue);
    outlet.begin(now);
    const uint32_t room = outlet.room_packets;
    if (room == 0) continue;
    nic_->transmit(tx_queue, outlet, now);
    sent |= outlet.room_packets != room;
    flushes ? outlet.flush() : staged_.push_back(&outlet);
  }
  if (!flushes) return sent;
  for (; !staged_.empty(); staged_.pop_back()) staged_.back()->flush();
  return sent;
}

void Driver::fail_queue_pairs() {
  try {
    for (engine::QueuePair* queue_pair : nic_->queue_pairs()) nic_->fail_queue_pair(*queue_pair, now());
    explain("the process is out of memory, so its queue pairs fail");
  } catch (const std::bad_alloc&) {
    os::write_all(STDERR_FILENO, "verbena: the process is out of memory, and loses packets\n");
  }
}

Driver::Backlog Driver::backlog() {
  const auto tx_queues = nic_->busy_tx_queues();
  if (tx_queues.empty() && staged_.empty()) return Backlog::kNothing;
  const bool has_data =
      std::ranges::any_of(tx_queues, [&](engine::TxQueueId tx_queue) { return nic_->has_data(tx_queue); });
  return has_data ? Backlog::kData : Backlog::kAcknowledgements;
}

void Driver::handle_timers(Time now) {
  survive([&] {
    if (now >= nic_->next_deadline()) nic_->handle_timers(now);
    if (now >= agents_deadline_) wake_agents(now);
    port_->handle_timers(now);
    return true;
  });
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
  staged_.clear();
  port_.reset();
  counters_file_.reset();
  events_ = nullptr;
  inherited_agents_ = std::exchange(agents_, {});
  for (const TimedAgent& timed : inherited_agents_) timed.agent->handle_fork();
}

void Driver::handle_exit(Time now) {
  for (const TimedAgent& timed : std::vector(agents_)) timed.agent->handle_exit(now);
}

bool Driver::agents_have_work() const {
  return std::ranges::any_of(agents_,
                             [](const TimedAgent& timed) { return timed.agent->has_unfinished_work(); });
}

std::unique_ptr<engine::congestion::Controller> Driver::make_controller(
    wire::Qpn /*local*/, const engine::Attributes& attributes) {
  if (!port_ ||
      !port_->uses_udp(port_->tx_queue_to(attributes.path.destination, attributes.destination_qp, now())))
    return nullptr;
  return options_.congestion.make_controller(
      {.line_rate = engine::congestion::kHighestRealRate, .mtu = attributes.mtu, .host_jitter = kHostJitter});
}

engine::Route Driver::route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) {
  if (!port_) return {};
  has_other_peers_ |= link::slot_of(remote) != slot_ || !addresses_.is_local(path.destination);
  const engine::TxQueueId tx_queue = port_->tx_queue_for(local, path.destination, remote, now());
  nic_->configure_tx_queue(tx_queue, port_->tx_queue_config(tx_queue));
  return {.tx_queue = tx_queue, .ack_tx_queue = tx_queue};
}

engine::PeerSilence Driver::judge_silence(const wire::Path& path, wire::Qpn remote, Time sent_at,
                                          Time quiet_since) {
  return port_->liveness().judge(path.destination, link::slot_of(remote), sent_at, quiet_since,
                                 last_reading());
}

bool Driver::copy(void* to, const void* from, size_t bytes) {
  if (scrambles_) [[unlikely]] {
    return scrambler_->copy(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  }
  return os::guarded_copy(to, from, bytes);
}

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

void Driver::handle_batch(wire::Batch batch) {
  for (const wire::Packet& packet : batch) {
    short_write_came_ |= packet.opcode == wire::Opcode::kWriteOnly;
    if (packet.ack_request) requested_at_ = now_;
  }
  const wire::Packet& packet = batch.front();
  scrambles_ = scrambler_ && wire::info(packet.opcode).has(wire::kLast);
  nic_->handle_batch(batch, now_);
  scrambles_ = false;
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

bool Driver::handle_fault_command(const link::FaultCommand& command) {
  using enum link::FaultCommand::Kind;
  if (!port_->obey(command)) return false;
  if (command.kind == kPortDown || command.kind == kPortUp || command.kind == kReset) {
    set_outage(Outage::kCommand, command.kind == kPortDown);
  }
  options_.link.faults = port_->faults();
  return true;
}

std::string Driver::describe() {
  status::Description description{options_.device_name, options_.link.mode, counters()};
  for (const engine::QueuePair* queue_pair : nic_->queue_pairs())
    description.queue_pairs.push_back(queue_pair);
  for (const TimedAgent& timed : agents_) timed.agent->describe(description);
  return status::to_json(*port_, description);
}

}  // namespace verbena::nic::runtime
