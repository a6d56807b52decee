#pragma once

#include <string>
#include <vector>

#include "sim/input/text.hpp"
#include "sim/model/topology.hpp"
#include "sim/model/traffic.hpp"

// The topology, flow and flow-size files of the HPCC ns-3 simulator.
namespace verbena::sim {

using Warnings = std::vector<std::string>;

/// "nodes switches links", the switches' numbers, then "a b rate delay loss" for each link.
Result<Topology> parse_topology(const Text& text, Warnings& warnings);
/// The count, then "source destination priority port bytes start" for each flow.
Result<FlowList> parse_flows(const Text& text, const Topology& topology, Warnings& warnings);
/// "bytes share" for each point of a cumulative distribution, which ends at 100 or at 1.
Result<std::vector<SizePoint>> parse_flow_sizes(const Text& text);

/// A time with its unit, or a bare number of `unit`s.
Result<Duration> parse_time_in(std::string_view text, Duration unit);
/// A rate with its unit, or a bare number of bits a second.
Result<Rate> parse_bit_rate(std::string_view text);

}  // namespace verbena::sim
