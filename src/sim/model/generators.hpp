#pragma once

#include <vector>

#include "core/base/random.hpp"
#include "sim/model/traffic.hpp"

// The patterns whose flows are known before the run.
namespace verbena::sim {

double flows_per_second(const Topology& topology, const Poisson& traffic);

std::vector<Flow> make_flows(const Topology& topology, const Poisson& traffic, Random random);
std::vector<Flow> make_flows(const Topology& topology, const Incast& traffic, Random random);
std::vector<Flow> make_flows(const Topology& topology, const Permutation& traffic, Random random);
std::vector<Flow> make_flows(const Topology& topology, const AllToAll& traffic, Random random);

}  // namespace verbena::sim
