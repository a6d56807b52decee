#include "sim/workloads/simulation.hpp"

#include <algorithm>
#include <cerrno>
#include <new>

#include "core/base/units.hpp"
#include "sim/workloads/controlled_cluster.hpp"
#include "sim/workloads/patterns.hpp"

namespace verbena::sim {
namespace {

Duration longest_hop(const Topology& topology) {
  Duration longest{0};
  for (const Link& link : topology.links) longest = std::max(longest, link.properties.delay);
  return longest + std::chrono::microseconds(1);
}

}  // namespace

Result<Results> simulate(const Scenario& scenario, const ProgressHandler& progress) {
  if (auto valid = validate(scenario); !valid) return failure_of(valid);
  if (find_balancing(scenario.routing.balance) == nullptr) {
    return fail("there is no balancing policy '{}'", scenario.routing.balance);
  }
  std::optional<Simulation> simulation;
  try {
    return simulation.emplace(scenario).run(progress);
  } catch (const std::bad_alloc&) {
    if (!simulation) return refuse(ENOMEM, "ran out of memory while building the fabric");
    const Duration time = simulation->now().time_since_epoch();
    const uint64_t connections = simulation->open_connections();
    const size_t packets = simulation->network().frames().in_flight();
    simulation.reset();
    return refuse(
        ENOMEM,
        "ran out of memory at {} of simulated time, with {} connections open and {} packets in flight",
        format_duration(time), connections, packets);
  }
}

Simulation::Simulation(const Scenario& scenario)
    : scenario_(scenario),
      events_(longest_hop(scenario.topology)),
      network_(scenario, events_),
      host_context_{network_, Transport(network_), [this] { check_done(); }},
      timeline_(network_),
      hosts_(scenario.topology.nodes.size()) {
  for (const NodeId host : scenario.topology.hosts())
    hosts_[host] = std::make_unique<Host>(host, host_context_);
}

Result<Results> Simulation::run(const ProgressHandler& progress) {
  for (const Change& change : changes_of(scenario_)) at(Time(change.time), [this, change] { apply(change); });
  if (auto started = start_workloads(); !started) return failure_of(started);

  Time stop(scenario_.stop_time.value_or(kMaxTime));
  while (!done_ && events_.next_time() < stop) {
    // The timeline starts with the first packet, so until then each instant is run by itself.
    const Time next = timeline_.started() ? timeline_.next() : events_.next_time() + Duration(1);
    take_snapshots_before(std::min(next, events_.next_time()));
    const Time snapshot = network_.queue_sampler() ? network_.queue_sampler()->next_snapshot() : kNever;
    const Time limit = std::min(std::min(next, stop) - Duration(1), snapshot) + Duration(1);
    run_events(limit);
    if (!timeline_.started() && network_.totals().sent != 0) {
      timeline_.start(now());
      if (auto& tracer = network_.links().tracer()) tracer->start(network_.now());
    }
    if (done_ || limit != timeline_.next()) continue;
    timeline_.record(limit);
    results_.partial = progress && !progress(progress_so_far()) && limit < stop;
    if (results_.partial) stop = limit;
  }
  if (error_) return Failure(*error_);

  reached_stop_time_ = !done_ && events_.next_time() != kNever;
  results_.end_time = (reached_stop_time_ ? stop : now()).time_since_epoch();
  take_snapshots_before(stop);
  report();
  return std::move(results_);
}

Result<> Simulation::start_workloads() {
  for (uint32_t index = 0; index < scenario_.traffic.size(); ++index) {
    auto workload = make_workload(*this, index);
    if (!workload) return failure_of(workload);
    workloads_.push_back(std::move(*workload));
    if (auto started = workloads_.back()->start(cluster_of(index)); !started) return started;
  }
  if (const Programs& programs = scenario_.programs; !programs.entries.empty()) {
    if (!programs.make_runner) return fail("only `verbena sim` and `verbena sweep` run programs");
    if (auto started = workloads_.emplace_back(programs.make_runner(*this))->start(*this); !started)
      return started;
  }
  for (const auto& [first, last] : scenario_.trace.flows) {
    if (last == TraceSettings::kLastFlow || last < flow_count_) continue;
    return fail("trace.flows names flow {}, and the traffic has {}", last + 1, flow_count_);
  }
  host_context_.run_ahead = std::ranges::all_of(workloads_, &Workload::keeps_to_each_host);
  check_done();
  return {};
}

Cluster& Simulation::cluster_of(size_t traffic) {
  const auto own = scenario_.traffic_congestion.find(traffic);
  if (own == scenario_.traffic_congestion.end()) return *this;
  std::shared_ptr<Cluster>& cluster = controlled_clusters_[traffic];
  if (!cluster) cluster = std::make_shared<ControlledCluster>(*this, own->second);
  return *cluster;
}

void Simulation::run_events(Time limit) {
  results_.events += events_.run_until(limit, [this](Event& event) {
    if (event.kind == EventKind::kAction) return run_action(static_cast<Action&>(event));
    auto& wake = static_cast<Wake&>(event);
    if (hosts_[wake.node]) {
      hosts_[wake.node]->handle_wake(wake);
    } else {
      network_.switch_at(wake.node).handle_wake(wake);
    }
  });
}

void Simulation::at(Time time, std::function<void()> action) {
  schedule_action(host_context_.appointments, time, std::move(action));
}

void Simulation::at_host(NodeId host, Time time, std::function<void()> action) {
  schedule_action(hosts_[host]->appointments(), time, std::move(action));
}

void Simulation::schedule_action(Appointments& appointments, Time time, std::function<void()> run) {
  Action& action = actions_.take();
  action.run = std::move(run);
  action.appointments = &appointments;
  events_.schedule(action, to_picoseconds(std::max(time, now())));
  appointments.add(action.time);
}

void Simulation::run_action(Action& action) {
  const std::function<void()> run = std::move(action.run);
  action.appointments->remove_next();
  actions_.give_back(action);
  run();
  check_done();
}

void Simulation::check_done() {
  cut_short_ = !scenario_.programs.entries.empty() && std::ranges::any_of(workloads_, &Workload::ends_run);
  done_ = error_ || cut_short_ ||
          std::all_of(workloads_.begin(), workloads_.end(), [](const auto& one) { return one->done(); });
  if (done_) events_.interrupt();
}

void Simulation::abort(Error error) {
  if (!error_) error_ = std::move(error);
  check_done();
}

void Simulation::take_snapshots_before(Time limit) {
  std::optional<QueueSampler>& sampler = network_.queue_sampler();
  while (sampler && sampler->next_snapshot() < limit)
    results_.queue_snapshots.push_back(sampler->take_snapshot());
}

double Simulation::progress_so_far() const {
  double fraction = 1;
  for (const auto& workload : workloads_) fraction = std::min(fraction, workload->progress());
  return fraction;
}

Result<Connection> Simulation::connect(const Endpoint& client, const Endpoint& server, uint8_t priority,
                                       uint16_t destination_port,
                                       const engine::congestion::Config* congestion) {
  constexpr uint16_t kFirstSourcePort = 10'000;
  for (const NodeId node : {client.host, server.host}) {
    if (auto valid = check_host(scenario_.topology, node); !valid) return failure_of(valid);
  }
  Machine& near = machine(client.host);
  Machine& far = machine(server.host);
  const auto near_end = near.nic().create_queue_pair(client.spec);
  if (!near_end) return failure_of(near_end);
  const auto far_end = far.nic().create_queue_pair(server.spec);
  if (!far_end) return failure_of(far_end);

  const uint16_t source_port = kFirstSourcePort + connections_between_[client.host << 16 | server.host]++;
  return far
      .connect(**far_end, {client.host,
                           engine::Nic::number(**near_end),
                           priority,
                           destination_port,
                           source_port,
                           {},
                           {},
                           {},
                           congestion})
      .and_then([&] {
        return near.connect(**near_end, {server.host,
                                         engine::Nic::number(**far_end),
                                         priority,
                                         source_port,
                                         destination_port,
                                         {},
                                         {},
                                         {},
                                         congestion});
      })
      .map([&] {
        return Connection{*near_end, *far_end, source_port};
      });
}

std::vector<NodeId> Simulation::path(NodeId from, NodeId to, uint16_t source_port,
                                     uint16_t destination_port) {
  std::vector<NodeId> nodes{from};
  for (const PortId port : network_.routes().trace({from, to, source_port, destination_port})) {
    nodes.push_back(network_.port(port).peer);
  }
  if (nodes.back() != to) nodes.clear();
  return nodes;
}

uint32_t Simulation::install(NodeId switch_node, SwitchProgram program) {
  return network_.switch_at(switch_node).install(std::move(program));
}

void Simulation::apply(const Change& change) {
  // Only a link's change can end a deadlock, so looking then and at the end of the run finds every one.
  if (change.kind == Change::Kind::kLink) look_for_deadlock();
  network_.apply(change);
  if (change.kind == Change::Kind::kStorm) return;
  for (NodeId node = 0; node < hosts_.size(); ++node) {
    const bool concerned =
        node == change.a || node == change.b || network_.routes().ports_of(node).size() > 1;
    if (hosts_[node] && concerned) hosts_[node]->handle_route_change();
  }
}

void Simulation::look_for_deadlock() {
  blockage_ = find_blockage(network_);
  if (!results_.deadlock) results_.deadlock = blockage_.deadlock;
}

std::optional<Outcome> Simulation::obstacle(const FlowKey& key, uint8_t priority) {
  const std::pair<FlowKey, uint8_t> directions[] = {
      {key, priority}, {key.reversed(), scenario_.transport.ack_priority.value_or(priority)}};
  for (const auto& [direction, used_priority] : directions) {
    const std::vector<PortId> ports = network_.routes().trace(direction);
    if (ports.empty()) return Outcome::kNoRoute;
    for (const PortId port : ports) {
      if ((blockage_.stuck[port] & only(used_priority)) != 0) {
        return blockage_.deadlock ? Outcome::kDeadlocked : Outcome::kPauseStorm;
      }
    }
  }
  return std::nullopt;
}

}  // namespace verbena::sim
