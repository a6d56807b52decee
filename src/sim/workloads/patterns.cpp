#include "sim/workloads/patterns.hpp"

#include "sim/model/generators.hpp"
#include "sim/workloads/flow_runner.hpp"
#include "sim/workloads/simulation.hpp"

namespace verbena::sim {
namespace {

struct WorkloadMaker {
  Simulation& simulation;
  uint32_t index;

  std::unique_ptr<Workload> operator()(const FlowList& list) const {
    return std::make_unique<FlowRunner>(simulation, index, list.flows);
  }
  std::unique_ptr<Workload> operator()(const Poisson& traffic) const {
    const auto flows = make_flows(simulation.scenario().topology, traffic, simulation.make_random());
    auto runner = std::make_unique<FlowRunner>(simulation, index, flows);
    if (!traffic.duration && flows.size() < traffic.count) {
      runner->warn(fmt::format(
          "At its load, only {} of the {} flows of traffic {} start within the limit of 24 hours.",
          flows.size(), traffic.count.value_or(0), index + 1));
    }
    return runner;
  }
  std::unique_ptr<Workload> operator()(const Job& job) const { return make_job(simulation, index, job); }
  std::unique_ptr<Workload> operator()(const ClosedLoop& traffic) const { return make_closed_loop(traffic); }
  std::unique_ptr<Workload> operator()(const CustomTraffic& traffic) const { return traffic.make(); }

  template <typename Pattern>
  std::unique_ptr<Workload> operator()(const Pattern& pattern) const {
    return (*this)(FlowList{make_flows(simulation.scenario().topology, pattern, simulation.make_random())});
  }
};

}  // namespace

Result<std::unique_ptr<Workload>> make_workload(Simulation& simulation, uint32_t index) {
  auto workload = std::visit(WorkloadMaker{simulation, index}, simulation.scenario().traffic[index]);
  if (!workload) return fail("traffic {} made no workload", index + 1);
  return workload;
}

}  // namespace verbena::sim
