#include "hosted/device/adapter.hpp"

#include "hosted/kernel/clocks.hpp"
#include "hosted/kernel/scheduler.hpp"
#include "nic/runtime/runtime.hpp"

namespace verbena::hosted::device {

using nic::runtime::Agent;

const DeviceRequest& ask_about_device(Request request, uint64_t number, const wire::Path& path) {
  DeviceRequest& shared = kernel::exchange().adapter.request;
  static constinit DeviceRequest answer;
  kernel::in_kernel([&] {
    shared = {.path = path, .number = number};
    kernel::ask_simulator(request);
    answer = shared;
  });
  return answer;
}

Result<> Adapter::open(bool explain) {
  if (!ask_about_device(Request::kOpenDevice, 0).result) {
    return refuse(ENOSPC, "{} processes of this host have the device open already",
                  kLastSlot - kFirstSlot + 1);
  }
  const DeviceSettings& settings = kernel::exchange().adapter.settings;
  config_ = settings.nic;
  config_.explain = explain;
  congestion_ = settings.congestion.restore();
  ports_.emplace(settings, nic_.emplace(config_, static_cast<engine::Host&>(*this)));
  tracer_ = Tracer(settings.trace_interval);
  outcomes_shown_ = 0;
  return {};
}

void Adapter::disown() {
  events_ = nullptr;
  ports_.reset();
  for (const auto& timed : std::exchange(agents_, {})) timed.first->handle_fork();
}

void Adapter::close() {
  publish_counters();
  ports_.reset();
  ask_about_device(Request::kCloseDevice, 0);
}

void Adapter::publish_counters() { kernel::own_entry().counters = nic()->counters(); }

void Adapter::wake_at(Agent& agent, Time deadline) {
  agents_deadline_ = kNever;
  for (auto& [one, time] : agents_) {
    if (one == &agent) time = deadline;
    agents_deadline_ = std::min(agents_deadline_, time);
  }
}

std::vector<Agent*> Adapter::agents() const {
  std::vector<Agent*> all;
  all.reserve(agents_.size());
  for (const auto& timed : agents_) all.push_back(timed.first);
  return all;
}

void Adapter::send_mad(const wire::Path& path, const wire::Mad& mad) {
  if (ports_) ports_->send_on(way_for(path).route.tx_queue, wire::management_packet(path, mad));
}

Picoseconds Adapter::next_step() {
  return std::min(ports().next_step(),
                  kernel::from_monotonic(std::min(nic()->next_deadline(), agents_deadline_)));
}

void Adapter::step() {
  const Picoseconds present = kernel::own_entry().now;
  const Time now = kernel::to_monotonic(present);
  tracer_.catch_up(*nic(), present,
                   [this](const wire::Path& path) { return way_for(path).context.line_rate; });
  if (const auto packet = ports().take_arrival()) {
    receive(*packet, now);
    return show_effects(ports().finish_arrival());
  }
  if (nic()->next_deadline() <= now) nic()->handle_timers(now);
  if (agents_deadline_ <= now) wake_agents(now);
  ports().transmit();
  show_effects(present);
}

void Adapter::receive(const wire::Packet& packet, Time now) {
  nic()->handle_packet(packet, now);
  if (!arrived_mad_) return;
  const wire::Mad mad = *std::exchange(arrived_mad_, std::nullopt);
  for (Agent* agent : agents()) agent->handle_mad(packet.path, mad, now);
  kernel::note_own_change();
}

void Adapter::wake_agents(Time now) {
  for (const auto& [agent, deadline] : std::vector(agents_)) {
    if (deadline > now) continue;
    wake_at(*agent, kNever);
    agent->handle_timer(now);
  }
  kernel::note_own_change();
}

void Adapter::show_effects(Picoseconds time) {
  const engine::Counters& counters = nic()->counters();
  const uint64_t outcomes = counters.requests_completed + counters.receives_completed +
                            counters.completion_errors + counters.completions_flushed + counters.timeouts;
  const bool completed = std::exchange(outcomes_shown_, outcomes) != outcomes;
  if (!std::exchange(wrote_memory_, false) && !completed) return;
  kernel::wake_pollers(time);
  kernel::exchange().note_progress(time);
}

const DeviceRequest& Adapter::way_for(const wire::Path& path) {
  const auto key = std::tuple(path.destination, path.source_port, path.traffic_class);
  if (const auto known = ways_.find(key); known != ways_.end()) return known->second;
  return ways_[key] = ask_about_device(Request::kRoute, 0, path);
}

engine::Route Adapter::route(wire::Qpn /*local*/, const wire::Path& path, wire::Qpn /*remote*/) {
  return ports_ ? way_for(path).route : engine::Route{};
}

std::unique_ptr<engine::congestion::Controller> Adapter::make_controller(
    wire::Qpn /*local*/, const engine::Attributes& attributes) {
  return ports_ ? congestion_.make_controller(context_for(attributes)) : nullptr;
}

std::unique_ptr<engine::congestion::Receiver> Adapter::make_receiver(wire::Qpn /*local*/,
                                                                     const engine::Attributes& attributes) {
  if (!ports_) return nullptr;
  const uint32_t port =
      static_cast<uint32_t>(way_for(attributes.path).route.tx_queue) / sim::kTxQueuesPerPort;
  return congestion_.make_receiver(context_for(attributes), receivers_.at(port));
}

engine::congestion::Context Adapter::context_for(const engine::Attributes& attributes) {
  engine::congestion::Context context = way_for(attributes.path).context;
  context.mtu = attributes.mtu;
  return context;
}

bool Adapter::copy(void* to, const void* from, size_t bytes) {
  wrote_memory_ = true;
  return os::guarded_copy(to, from, bytes);
}

std::optional<uint64_t> Adapter::fetch_add(uint64_t* target, uint64_t addend) {
  wrote_memory_ = true;
  return os::guarded_fetch_add(target, addend);
}

std::optional<uint64_t> Adapter::compare_swap(uint64_t* target, uint64_t expected, uint64_t desired) {
  wrote_memory_ = true;
  return os::guarded_compare_swap(target, expected, desired);
}

void Adapter::handle_completion_event(engine::CompletionQueue& queue) {
  if (events_ != nullptr) events_->handle_completion_event(queue);
  kernel::note_own_change();
}

void Adapter::handle_event(engine::EventType type, void* owner) {
  if (events_ != nullptr) events_->handle_event(type, owner);
  kernel::note_own_change();
}

void Adapter::handle_management_datagram(const wire::Packet& packet) {
  if (packet.length == wire::kMadBytes)
    std::copy_n(packet.payload, wire::kMadBytes, arrived_mad_.emplace().begin());
}

void Adapter::handle_state_touch(wire::Qpn queue_pair) {
  if (ports_)
    ports_->stall_until(ask_about_device(Request::kTouchContext, raw(queue_pair)).result.value_or(0));
}

void Adapter::handle_timeout(wire::Qpn queue_pair) {
  if (ports_) ports_->report_timeout(queue_pair);
}

void Adapter::explain(wire::Qpn queue_pair, std::string_view cause) {
  nic::runtime::Runtime::report(fmt::format("queue pair {:#x}: {}", raw(queue_pair), cause));
}

}  // namespace verbena::hosted::device
