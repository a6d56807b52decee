#include "sim/fabric/routes.hpp"

#include <algorithm>
#include <bit>

namespace verbena::sim {
namespace {

/// MurmurHash3 of the two IPv4 addresses and the two ports.
uint32_t ecmp_hash(const FlowKey& key, uint32_t seed) {
  const std::array<uint32_t, 3> words{ipv4_of(key.source), ipv4_of(key.destination),
                                      key.source_port | uint32_t{key.destination_port} << 16};
  uint32_t hash = seed;
  for (const uint32_t word : words) {
    hash = std::rotl(hash ^ std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 + 0xe6546b64;
  }
  hash ^= sizeof words;
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

}  // namespace

Routes::Routes(const Scenario& scenario, std::span<const Port> ports)
    : topology_(scenario.topology),
      ports_(ports),
      ports_of_(topology_.nodes.size()),
      trunks_of_(topology_.nodes.size()),
      switch_index_(topology_.nodes.size()),
      descending_(scenario.quirks.descending_next_hops),
      table_of_(topology_.nodes.size()) {
  for (const Port& port : ports) ports_of_[port.node].push_back(port.id);
  for (NodeId node = 0; node < topology_.nodes.size(); ++node) {
    if (!topology_.is_host(node)) switch_index_[node] = switch_count_++;
  }
  list_trunks();
}

void Routes::list_trunks() {
  for (NodeId node = 0; node < trunks_of_.size(); ++node) {
    std::vector<Trunk>& trunks = trunks_of_[node];
    trunks.clear();
    for (const PortId id : ports_of_[node]) {
      if (!ports_[id].faces_host && ports_[id].up()) trunks.push_back({id, ports_[id].peer});
    }
    if (descending_)
      std::stable_sort(trunks.begin(), trunks.end(),
                       [](Trunk left, Trunk right) { return left.peer > right.peer; });
  }
}

void Routes::recompute() {
  ++epoch_;
  list_trunks();
  tables_.clear();
  std::fill(table_of_.begin(), table_of_.end(), nullptr);
}

PortId Routes::next_port(NodeId node, const FlowKey& key) {
  if (node == key.destination || key.destination >= ports_of_.size()) return kNoPort;
  candidates_.clear();
  if (topology_.is_host(key.destination)) find_direct_ports(node, key.destination);
  if (candidates_.empty()) find_closer_ports(node, distances_to(key.destination));
  if (candidates_.empty()) return kNoPort;
  // A seed for each node keeps the tiers from making the same choice.
  return candidates_[ecmp_hash(key, node) % candidates_.size()];
}

SourceRoute Routes::source_route(NodeId node, const FlowKey& key) {
  SourceRoute source_route;
  for (uint32_t hop = 0; hop < SourceRoute::kMaxHops && !topology_.is_host(node); ++hop) {
    const PortId port = next_port(node, key);
    if (port == kNoPort || ports_[port].index >= SourceRoute::kPortLimit) break;
    source_route.set(hop, ports_[port].index);
    node = ports_[port].peer;
  }
  return source_route;
}

std::vector<PortId> Routes::trace(const FlowKey& key) {
  std::vector<PortId> path;
  for (NodeId node = key.source; node != key.destination; node = ports_[path.back()].peer) {
    path.push_back(next_port(node, key));
    if (path.back() == kNoPort) return {};
  }
  return path;
}

void Routes::find_direct_ports(NodeId node, NodeId destination) {
  for (const PortId port : ports_of_[destination]) {
    if (ports_[port].peer == node && ports_[port].up()) candidates_.push_back(opposite(port));
  }
}

void Routes::find_closer_ports(NodeId node, const Distances& distances) {
  uint16_t best = kUnreachable - 1;
  for (const auto [port, peer] : trunks_of_[node]) {
    const uint16_t distance = distances[switch_index_[peer]];
    if (distance > best) continue;
    if (distance < best) candidates_.clear();
    best = distance;
    candidates_.push_back(port);
  }
}

const Routes::Distances& Routes::distances_to(NodeId destination) {
  if (table_of_[destination] != nullptr) return *table_of_[destination];
  std::vector<NodeId> switches;
  if (topology_.is_host(destination)) {
    for (const Trunk trunk : trunks_of_[destination]) switches.push_back(trunk.peer);
  } else {
    switches.push_back(destination);
  }
  const auto [table, added] = tables_.try_emplace(switches);
  if (added) table->second = search_from(switches);
  table_of_[destination] = &table->second;
  return table->second;
}

Routes::Distances Routes::search_from(const std::vector<NodeId>& switches) const {
  Distances distances(switch_count_, kUnreachable);
  std::vector<NodeId> reached = switches;
  for (const NodeId node : switches) distances[switch_index_[node]] = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    const NodeId node = reached[next];
    for (const Trunk trunk : trunks_of_[node]) {
      uint16_t& distance = distances[switch_index_[trunk.peer]];
      if (distance != kUnreachable) continue;
      distance = distances[switch_index_[node]] + 1;
      reached.push_back(trunk.peer);
    }
  }
  return distances;
}

}  // namespace verbena::sim
