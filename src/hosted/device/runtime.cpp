// The members of nic::runtime::Runtime, for a process in virtual time. The verbs above it are the live
// device's.
//
// Nothing needs driving, since the scheduler runs the NIC whenever time passes. Time passes only while no
// thread holds the lock.
#include "nic/runtime/runtime.hpp"

#include <unistd.h>

#include <mutex>

#include "hosted/device/adapter.hpp"
#include "hosted/kernel/clocks.hpp"
#include "hosted/kernel/scheduler.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::runtime {

namespace kernel = hosted::kernel;
using hosted::Request;
using hosted::device::ask_about_device;

namespace {

constexpr Duration kLingerStep = std::chrono::microseconds(100);
constexpr Duration kLongestLinger = std::chrono::seconds(2);
constexpr uint32_t kFabricInterface = 2;

/// Never destroyed. A forked child makes its own.
constinit Runtime* own_runtime = nullptr;

wire::Address own_address() { return sim::address_of(kernel::own_entry().host); }

bool is_host_address(const wire::Address& address) {
  const sim::NodeId node = sim::node_of(address);
  return address == sim::address_of(node) && kernel::exchange().is_host[node];
}

/// Lets time pass from within a verb.
template <typename Work>
void without_lock(Runtime& runtime, Work work) {
  runtime.unlock();
  kernel::in_kernel(work);
  runtime.lock();
}

}  // namespace

class Driver final : public hosted::device::Adapter, public kernel::Peripheral {
 public:
  Options options;
  BiasedLock lock;
  const std::array<Gid, 1> gids{{{own_address(), kFabricInterface}}};
  uint8_t outages = 0;

 private:
  void begin_turn() override { ports().begin_turn(); }
  void end_turn() override { publish_counters(); }
  hosted::Picoseconds next_step() override { return Adapter::next_step(); }
  void step() override { Adapter::step(); }
  bool is_in_use() override { return !std::unique_lock(lock, std::try_to_lock); }
  void handle_fork() override;
};

struct Lifetime {
  static Result<Runtime::Handle> open() {
    if (own_runtime == nullptr) {
      auto options = options_from_environment();
      if (!options) return failure_of(options);
      auto* driver = new Driver;
      driver->options = std::move(*options);
      driver->options.link.address = own_address();
      own_runtime = new Runtime(driver->lock, 0, *driver);
    }
    Runtime& runtime = *own_runtime;
    os::install_memory_guard();
    const std::lock_guard guard(runtime);
    if (runtime.handles_ == 0) {
      Driver& driver = *runtime.driver_;
      if (const auto opened = driver.open(driver.options.nic.explain); !opened) return failure_of(opened);
      driver.options.nic = driver.config();
      runtime.nic_ = driver.nic();
      kernel::this_process->peripheral = &driver;
      for (Agent* agent : driver.agents()) agent->handle_reopen();
    }
    ++runtime.handles_;
    return Runtime::Handle(&runtime);
  }

  /// On hardware it is Linux that finishes a disconnection after the process has gone.
  static void linger(Runtime& runtime) {
    Driver& driver = *runtime.driver_;
    for (Agent* agent : driver.agents()) agent->handle_exit(runtime.now());
    const Time give_up_at = runtime.now() + kLongestLinger;
    while (
        runtime.now() < give_up_at &&
        (driver.ports().has_packets() || std::ranges::any_of(driver.agents(), &Agent::has_unfinished_work))) {
      without_lock(runtime, [] { kernel::spend(kLingerStep); });
    }
  }

  static void close(Runtime& runtime) {
    if (runtime.inherited()) return;
    const std::lock_guard guard(runtime);
    if (runtime.handles_ == 1) linger(runtime);
    if (--runtime.handles_ != 0) return;
    kernel::this_process->peripheral = nullptr;
    runtime.driver_->close();
  }

  static void finish(Runtime& runtime) {
    // exit() may have been called from a signal handler that interrupted a verb.
    const std::unique_lock guard(runtime.lock_, std::try_to_lock);
    if (guard && runtime.handles_ != 0) linger(runtime);
  }

  static void disown() { std::exchange(own_runtime, nullptr)->inherited_ = true; }
};

void Driver::handle_fork() {
  Lifetime::disown();
  disown();
}

namespace {

[[gnu::destructor]] void finish_process() {
  if (own_runtime != nullptr) Lifetime::finish(*own_runtime);
}

}  // namespace

Runtime::Runtime(BiasedLock& lock, size_t device, Driver& driver)
    : lock_(lock), nic_(nullptr), driver_(&driver), device_(device) {
  std::ignore = progress_;  // Or Clang calls it unused.
}

std::vector<Device> Runtime::devices() { return {{Options().device_name, own_address()}}; }
Runtime* Runtime::current(size_t device) { return device == 0 ? own_runtime : nullptr; }

Result<Runtime::Handle> Runtime::open(size_t /*device*/) {
  auto handle = Lifetime::open();
  if (!handle) report(handle.error().message);
  return handle;
}

void Runtime::Closer::operator()(Runtime* runtime) const { Lifetime::close(*runtime); }

Time Runtime::now() { return kernel::to_monotonic(kernel::own_entry().now); }
const Options& Runtime::options() const { return driver_->options; }

bool Runtime::is_open() const { return handles_ != 0 && !inherited_; }

std::vector<CounterValue> Runtime::counters() const {
  std::vector<CounterValue> values;
  read_counters(nic_ != nullptr ? nic_->counters() : engine::Counters{}, engine::counter_fields(), values);
  return values;
}

/// Only one thread runs, so waiting for the lock would gain nothing.
bool Runtime::lock_from_outside() { return !kernel::is_in_kernel() && lock_.try_lock(); }

Time Runtime::time_of_send() {
  without_lock(*this, [] {
    kernel::note_work();
    kernel::spend(kernel::exchange().costs.post);
  });
  return now();
}

Time Runtime::time_of_receive() { return now(); }

void Runtime::drive_from_poll(const engine::CompletionQueue& /*queue*/) {
  without_lock(*this, [] { kernel::spend_idle(hosted::Wait::kPolling, kernel::exchange().costs.poll); });
}

void Runtime::drive_after_post(Time /*now*/) {}
void Runtime::note_arming() {}
void Runtime::await_event(const std::atomic<size_t>& /*events*/, bool /*may_block*/) {}
void Runtime::prepare_to_sleep() {}
void Runtime::flush_before_leaving() {}
void Runtime::drive() {}

void Runtime::set_event_handler(EventHandler& handler) { driver_->set_event_handler(handler); }
void Runtime::add_agent(Agent& agent) { driver_->add_agent(agent); }
void Runtime::wake_at(Agent& agent, Time deadline) { driver_->wake_at(agent, deadline); }

std::span<const Gid> Runtime::gids() const { return driver_->gids; }
uint32_t Runtime::port_mtu() const { return kernel::exchange().mtu; }

Result<wire::Address> Runtime::source_for(const wire::Address& destination) const {
  if (is_host_address(destination)) return own_address();
  return refuse(ENETUNREACH, "no host of the simulated fabric has the address {}", to_string(destination));
}

Result<bool> Runtime::reaches(const wire::Path& path) const {
  return source_for(path.destination).map([](const wire::Address&) { return true; });
}

bool Runtime::is_cut_from(const wire::Address& /*address*/) { return !is_port_up(); }
bool Runtime::has_device_at(const wire::Address& address) { return incarnation(address, 0).has_value(); }

bool Runtime::set_outage(Outage outage, bool lasts) {
  const bool was_up = is_port_up();
  const auto bit = static_cast<uint8_t>(outage);
  driver_->outages = lasts ? driver_->outages | bit : driver_->outages & ~bit;
  if (!is_open() || was_up == is_port_up()) return false;
  driver_->ports().set_up(is_port_up());
  if (EventHandler* handler = driver_->event_handler()) handler->handle_port_event(is_port_up());
  return true;
}

bool Runtime::is_port_up() const { return driver_->outages == 0; }

Result<> Runtime::join_multicast(const wire::Address& /*group*/) {
  return refuse(EOPNOTSUPP, "simulated switches do not forward IP multicast");
}

void Runtime::leave_multicast(const wire::Address& /*group*/) {}

uint8_t Runtime::slot() const { return driver_->config().first_qpn >> hosted::kSlotShift; }
void Runtime::send_mad(const wire::Path& path, const wire::Mad& mad) { driver_->send_mad(path, mad); }

Result<> Runtime::claim_service(uint64_t service_id) {
  if (inherited()) return refuse(ENODEV, "the device was opened before fork; open it again");
  if (ask_about_device(Request::kClaimService, service_id).result) return {};
  return refuse(EADDRINUSE, "a process of this host has that port");
}

void Runtime::release_service(uint64_t service_id) {
  if (!inherited()) ask_about_device(Request::kReleaseService, service_id);
}

std::optional<uint64_t> Runtime::incarnation(const wire::Address& address, uint8_t slot) {
  if (!is_host_address(address)) return std::nullopt;
  return ask_about_device(Request::kFindIncarnation, slot, {.destination = address}).result;
}

void Runtime::report(std::string_view line) {
  const int saved = errno;
  os::write_all(STDERR_FILENO, fmt::format("verbena: {}\n", line));
  errno = saved;
}

}  // namespace verbena::nic::runtime
