#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/random.hpp"
#include "sim/workload.hpp"

// The built-in traffic, as workloads.
namespace verbena::sim {

class Simulation;

/// For the scenario's traffic with this index.
Result<std::unique_ptr<Workload>> make_workload(Simulation& simulation, uint32_t index);

std::unique_ptr<Workload> make_all_reduce(Simulation& simulation, uint32_t index,
                                          const RingAllReduce& traffic);
std::unique_ptr<Workload> make_closed_loop(const ClosedLoop& traffic);

double flows_per_second(const Topology& topology, const Poisson& traffic);

std::vector<Flow> make_flows(const Topology& topology, const Poisson& traffic, Random random);
std::vector<Flow> make_flows(const Topology& topology, const Incast& traffic, Random random);
std::vector<Flow> make_flows(const Topology& topology, const Permutation& traffic, Random random);
std::vector<Flow> make_flows(const Topology& topology, const AllToAll& traffic, Random random);

}  // namespace verbena::sim
