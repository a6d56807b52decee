#include "sim/model/usable_rates.hpp"
#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace verbena::sim {
namespace {

/// For each node, a representative of the switches that it can reach through switches. A host stands for
/// itself.
std::vector<NodeId> find_fabrics(const Topology& topology) {
  std::vector<NodeId> parents(topology.nodes.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](NodeId node) {
    while (parents[node] != node) node = parents[node] = parents[parents[node]];
    return node;
  };
  for (const Link& link : topology.links) {
    if (!topology.is_host(link.a) && !topology.is_host(link.b)) parents[root(link.a)] = root(link.b);
  }
  for (NodeId node = 0; node < parents.size(); ++node) parents[node] = root(node);
  return parents;
}

}  // namespace

std::vector<double> usable_rates(const Topology& topology, const std::vector<NodeId>& sources,
                                 const std::vector<NodeId>& destinations) {
  const std::vector<NodeId> fabrics = find_fabrics(topology);
  std::vector<std::vector<std::pair<NodeId, Rate>>> links_of(topology.nodes.size());
  for (const Link& link : topology.links) {
    links_of[link.a].emplace_back(link.b, link.properties.rate);
    links_of[link.b].emplace_back(link.a, link.properties.rate);
  }

  // The destinations on each fabric, and on each switch. A host has itself, if it is one.
  std::vector<uint32_t> on_fabric(topology.nodes.size());
  std::vector<uint32_t> on_switch(topology.nodes.size());
  for (const NodeId host : destinations) {
    std::set<NodeId> own_fabrics{host};
    std::set<NodeId> own_switches{host};
    for (const auto& [peer, rate] : links_of[host]) {
      if (topology.is_host(peer)) continue;
      own_fabrics.insert(fabrics[peer]);
      own_switches.insert(peer);
    }
    for (const NodeId fabric : own_fabrics) ++on_fabric[fabric];
    for (const NodeId node : own_switches) ++on_switch[node];
  }

  std::vector<double> rates;
  for (const NodeId source : sources) {
    // Of links that lead to as many, routes take those whose switch has them all.
    std::pair best{0U, false};
    double rate = 0;
    for (const auto& [peer, link_rate] : links_of[source]) {
      const uint32_t itself = topology.is_host(peer) ? 0 : on_fabric[source];
      const std::pair reach{on_fabric[fabrics[peer]] - itself, on_switch[peer] == on_fabric[fabrics[peer]]};
      if (reach > best) rate = 0;
      best = std::max(best, reach);
      if (reach == best) rate += static_cast<double>(link_rate.bits_per_second);
    }
    rates.push_back(rate);
  }
  return rates;
}

}  // namespace verbena::sim
