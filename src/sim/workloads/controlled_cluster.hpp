#pragma once

#include "sim/workloads/simulation.hpp"

namespace verbena::sim {

/// A simulation as a workload sees it whose connections have a congestion control of their own.
class ControlledCluster final : public Cluster {
 public:
  ControlledCluster(Simulation& simulation, const engine::congestion::Config& config)
      : all_(simulation), config_(config) {}

  const engine::congestion::Config* congestion() const override { return &config_; }
  Result<Connection> connect(const Endpoint& client, const Endpoint& server, uint8_t priority,
                             uint16_t destination_port) override {
    return all_.connect(client, server, priority, destination_port, &config_);
  }

  const Scenario& scenario() const override { return all_.scenario(); }
  Time now() const override { return all_.now(); }
  void at(Time time, std::function<void()> action) override { all_.at(time, std::move(action)); }
  Random make_random() override { return all_.make_random(); }
  Machine& machine(NodeId host) override { return all_.machine(host); }
  std::vector<NodeId> path(NodeId from, NodeId to, uint16_t source_port, uint16_t destination_port) override {
    return all_.path(from, to, source_port, destination_port);
  }
  uint32_t install(NodeId switch_node, SwitchProgram program) override {
    return all_.install(switch_node, std::move(program));
  }
  void emit(NodeId switch_node, const wire::Packet& packet) override { all_.emit(switch_node, packet); }
  void abort(Error error) override { all_.abort(std::move(error)); }

 private:
  Simulation& all_;
  const engine::congestion::Config& config_;
};

}  // namespace verbena::sim
