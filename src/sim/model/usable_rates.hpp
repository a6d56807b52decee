#pragma once

#include <vector>
#include "sim/model/topology.hpp"

namespace verbena::sim {

/// For each source, the bits a second of the links that carry its traffic to `destinations`: those that lead
/// to the most of them. So a link inside a server counts only for traffic that stays there, and then it alone
/// does.
std::vector<double> usable_rates(const Topology& topology, const std::vector<NodeId>& sources,
                                 const std::vector<NodeId>& destinations);

}  // namespace verbena::sim
