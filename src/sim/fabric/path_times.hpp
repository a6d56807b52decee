#pragma once

#include <cstdint>
#include <optional>

#include "sim/fabric/network.hpp"

// Arithmetic on paths through an empty fabric.
namespace verbena::sim {

/// As the HPCC paper's simulator defines them: the round trip is twice the links' delays, plus the time of
/// one MTU on each link, and the product takes the slowest link's rate.
struct PathSize {
  Duration round_trip{0};
  uint64_t bandwidth_delay_bytes = 0;
};

/// Zero if there is no way.
PathSize path_size(Network& network, const FlowKey& key);
/// The largest of each, over all pairs of hosts.
PathSize largest_path_size(Network& network);

/// From posting a WRITE until its last acknowledgement is back, if nothing holds it up: on the best path of
/// the fabric without its failures, or on all paths at once if the balancing spreads a flow. Nothing if there
/// is no way.
std::optional<Duration> standalone_time(Network& network, const FlowKey& key, uint64_t bytes);

/// By how much one packet of a connection may overtake another: the time that its path's queues take when all
/// are full. Zero if the balancing keeps it to one path.
Duration longest_overtaking(Network& network, const FlowKey& key);

}  // namespace verbena::sim
