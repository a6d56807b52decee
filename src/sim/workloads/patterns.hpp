#pragma once

#include <cstdint>
#include <memory>

#include "sim/model/workload.hpp"

// The built-in traffic, as workloads.
namespace verbena::sim {

class Simulation;

/// For the scenario's traffic with this index.
Result<std::unique_ptr<Workload>> make_workload(Simulation& simulation, uint32_t index);

std::unique_ptr<Workload> make_job(Simulation& simulation, uint32_t index, const Job& job);
std::unique_ptr<Workload> make_closed_loop(const ClosedLoop& traffic);

}  // namespace verbena::sim
