#pragma once

#include <vector>

#include "sim/input/ns3/dialects.hpp"
#include "sim/input/text.hpp"

// The topology and flow files of the ns-3 forks. Each file shows its own dialect.
namespace verbena::sim {

struct TopologyFile {
  Topology topology;
  const Dialect* dialect = nullptr;
  std::vector<NodeId> nvswitches;  ///< The switches inside servers.
};

/// A line of counts, the switches' numbers, then "a b rate delay loss" for each link.
Result<TopologyFile> parse_ns3_topology(const Text& text, Warnings& warnings);
/// The count, then a row for each flow.
Result<FlowList> parse_ns3_flows(const Text& text, const Topology& topology, Warnings& warnings);

/// For each node, whether it is a switch with hosts.
std::vector<bool> find_leaves(const Topology& topology);

/// A time with its unit, or a bare number of `unit`s.
Result<Duration> parse_time_in(std::string_view text, Duration unit);
/// A rate with its unit, or a bare number of bits a second.
Result<Rate> parse_bit_rate(std::string_view text);

}  // namespace verbena::sim
