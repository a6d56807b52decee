#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sim/fabric/deadlock.hpp"
#include "sim/host/host.hpp"
#include "sim/workloads/simulate.hpp"
#include "sim/workloads/timeline.hpp"

namespace verbena::sim {

/// One run of a valid scenario. The built-in patterns see a little more of it than a Cluster shows.
class Simulation final : public Cluster {
 public:
  explicit Simulation(const Scenario& scenario);

  Result<Results> run(const ProgressHandler& progress);

  const Scenario& scenario() const override { return scenario_; }
  Time now() const override { return events_.now(); }
  void at(Time time, std::function<void()> action) override;
  Random make_random() override { return Random(scenario_.seed, next_random_stream_++); }
  Machine& machine(NodeId host) override { return *hosts_[host]; }
  Result<Connection> connect(const Endpoint& client, const Endpoint& server, uint8_t priority,
                             uint16_t destination_port) override {
    return connect(client, server, priority, destination_port, nullptr);
  }
  std::vector<NodeId> path(NodeId from, NodeId to, uint16_t source_port, uint16_t destination_port) override;
  uint32_t install(NodeId switch_node, SwitchProgram program) override;
  void emit(NodeId switch_node, const wire::Packet& packet) override {
    network_.switch_at(switch_node).emit(packet);
  }
  void abort(Error error) override;

  Result<Connection> connect(const Endpoint& client, const Endpoint& server, uint8_t priority,
                             uint16_t destination_port, const engine::congestion::Config* congestion);
  /// What the entry of the scenario's traffic at this index connects through.
  Cluster& cluster_of(size_t traffic);
  /// Like at(), for an action that posts to one host only. Other hosts may run ahead of it.
  void at_host(NodeId host, Time time, std::function<void()> action);
  Network& network() { return network_; }
  Host& host(NodeId id) { return *hosts_[id]; }
  HostContext& host_context() { return host_context_; }
  /// At the end of the run: the fault of the fabric that holds up this flow, if there is one.
  std::optional<Outcome> obstacle(const FlowKey& key, uint8_t priority);
  /// Or a workload ended it.
  bool reached_stop_time() const { return reached_stop_time_ || cut_short_; }
  /// Gives the next `count` rows of Results::flows to a workload that is starting. Returns the first.
  size_t reserve_flows(size_t count) { return std::exchange(flow_count_, flow_count_ + count); }
  /// A flow has its connection, and has ended. Its samples lie between, if it is traced.
  void note_flow_start(size_t row, const FlowKey& key) {
    if (scenario_.trace.has_flow(row)) hosts_[key.source]->begin_trace(row, key);
  }
  void note_flow_end(size_t row, NodeId source) { hosts_[source]->end_trace(row); }
  uint64_t open_connections() const { return host_context_.open_queue_pairs / 2; }

 private:
  struct Action : Event {
    std::function<void()> run;
    Appointments* appointments = nullptr;
  };

  Result<> start_workloads();
  void apply(const Change& change);
  void look_for_deadlock();
  void run_events(Time limit);
  void schedule_action(Appointments& appointments, Time time, std::function<void()> run);
  void run_action(Action& action);
  void check_done();
  void take_snapshots_before(Time limit);
  double progress_so_far() const;
  void report();
  void report_traces();

  const Scenario& scenario_;
  EventQueue events_;
  Network network_;
  HostContext host_context_;
  Timeline timeline_;
  Pool<Action> actions_;
  std::map<size_t, std::shared_ptr<Cluster>> controlled_clusters_;
  std::vector<std::unique_ptr<Workload>> workloads_;
  std::vector<std::unique_ptr<Host>> hosts_;  ///< By node; null for a switch.
  std::unordered_map<uint32_t, uint16_t> connections_between_;
  uint64_t next_random_stream_ = 1000;  ///< The network has the first few.
  size_t flow_count_ = 0;
  Blockage blockage_;
  Results results_;
  std::optional<Error> error_;
  bool done_ = false;
  bool cut_short_ = false;
  bool reached_stop_time_ = false;
};

}  // namespace verbena::sim
