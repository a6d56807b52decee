#include "sim/fabric/routes.hpp"

#include <algorithm>
#include <bit>

#include "core/base/random.hpp"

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
      failures_(topology_.links.size()),
      trunks_of_(topology_.nodes.size()),
      switch_index_(topology_.nodes.size()),
      // It is 0 for the default seed, whose paths are then those of the HPCC ns-3 simulator.
      salt_(static_cast<uint32_t>(mix(scenario.seed - 1))),
      descending_(scenario.quirks.descending_next_hops),
      table_of_(topology_.nodes.size()) {
  for (const Port& port : ports) ports_of_[port.node].push_back(port.id);
  for (NodeId node = 0; node < topology_.nodes.size(); ++node) {
    if (!topology_.is_host(node)) switch_index_[node] = switch_count_++;
    list_trunks(node);
  }
}

Hop Routes::hop_by(PortId id) const {
  const Port& port = ports_[id];
  return {id, port.peer, static_cast<uint16_t>(port.index), port.far_index};
}

void Routes::list_trunks(NodeId node) {
  Group& trunks = trunks_of_[node];
  trunks.clear();
  for (const PortId id : ports_of_[node]) {
    if (!ports_[id].faces_host && failures_[id / 2] == 0) trunks.push_back(hop_by(id));
  }
  if (descending_) std::ranges::stable_sort(trunks, std::greater{}, &Hop::peer);
}

void Routes::set_failed(NodeId a, NodeId b, bool failed) {
  for (const PortId id : ports_of_[a]) {
    if (ports_[id].peer == b) failures_[id / 2] += failed ? 1 : -1;
  }
  list_trunks(a);
  list_trunks(b);
  ++epoch_;
  tables_.clear();
  std::ranges::fill(table_of_, nullptr);
}

std::span<const Hop> Routes::next_hops(NodeId node, NodeId destination) {
  if (node == destination || destination >= ports_of_.size()) return {};
  if (topology_.is_host(node)) return next_hops_of_host(node, destination);
  Entry& entry = entry_for(node, destination);
  if (entry.hop_count == 0) {
    // The last hop is each host's own, so no table has it.
    found_.clear();
    for (const Hop& back : trunks_of_[destination]) {
      if (back.peer == node) found_.push_back({opposite(back.port), destination, back.far_index, back.index});
    }
    if (!found_.empty() && topology_.is_host(destination)) return found_;
    fill(entry, node, destination);
  }
  return {hops_.data() + entry.first_hop, entry.hop_count};
}

std::span<const Hop> Routes::next_hops_of_host(NodeId host, NodeId destination) {
  found_.clear();
  if (topology_.is_host(destination) && ports_of_[host].size() != trunks_of_[host].size()) {
    for (const PortId id : ports_of_[destination]) {
      if (ports_[id].peer == host && failures_[id / 2] == 0) found_.push_back(hop_by(opposite(id)));
    }
    if (!found_.empty()) return found_;
  }
  find_closest(host, destination);
  if (found_.size() < 2) return found_;
  // Hosts of one server keep to its faster switch, even where they share a leaf as well.
  Rate inside;
  for (const Hop& hop : found_) {
    if (is_island(hop.peer)) inside = std::max(inside, ports_[hop.port].rate);
  }
  std::erase_if(found_,
                [&](const Hop& hop) { return !is_island(hop.peer) && ports_[hop.port].rate < inside; });
  return found_;
}

void Routes::fill(Entry& entry, NodeId node, NodeId destination) {
  find_closest(node, destination);
  const auto [group, added] = group_places_.try_emplace(found_, hops_.size());
  if (added) hops_.insert(hops_.end(), found_.begin(), found_.end());
  entry.first_hop = group->second;
  entry.hop_count = found_.size();
}

void Routes::find_closest(NodeId node, NodeId destination) {
  const Group& own_switches = trunks_of_[destination];
  found_.clear();
  uint16_t best = kUnreachable - 1;
  for (const Hop& trunk : trunks_of_[node]) {
    const bool shared = is_island(trunk.peer) &&
                        std::ranges::find(own_switches, trunk.peer, &Hop::peer) != own_switches.end();
    const uint16_t distance = shared ? 0 : entry_for(trunk.peer, destination).distance;
    if (distance > best) continue;
    if (distance < best) found_.clear();
    best = distance;
    found_.push_back(trunk);
  }
}

Hop Routes::pick(std::span<const Hop> hops, NodeId node, const FlowKey& key) const {
  // A seed for each node keeps the tiers from making the same choice.
  return hops.size() == 1 ? hops[0] : hops[ecmp_hash(key, node ^ salt_) % static_cast<uint32_t>(hops.size())];
}

PortId Routes::next_port(NodeId node, const FlowKey& key) {
  const std::span<const Hop> hops = next_hops(node, key.destination);
  return hops.empty() ? kNoPort : pick(hops, node, key).port;
}

[[gnu::flatten]] SourceRoute Routes::source_route(NodeId node, const FlowKey& key) {
  SourceRoute route;
  for (uint32_t count = 0; count < SourceRoute::kMaxHops && !topology_.is_host(node); ++count) {
    const std::span<const Hop> hops = next_hops(node, key.destination);
    if (hops.empty()) break;
    const Hop hop = pick(hops, node, key);
    if (hop.index >= SourceRoute::kPortLimit) break;
    route.set(count, hop.index);
    node = hop.peer;
  }
  return route;
}

std::vector<PortId> Routes::trace(const FlowKey& key) {
  std::vector<PortId> path;
  path.reserve(SourceRoute::kMaxHops + 1);
  for (NodeId node = key.source; node != key.destination;) {
    const std::span<const Hop> hops = next_hops(node, key.destination);
    if (hops.empty()) return {};
    const Hop hop = pick(hops, node, key);
    path.push_back(hop.port);
    node = hop.peer;
  }
  return path;
}

Routes::Entry& Routes::entry_for(NodeId switch_node, NodeId destination) {
  if (table_of_[destination] == nullptr) make_table(destination);
  return table_of_[destination][switch_index_[switch_node]];
}

void Routes::make_table(NodeId destination) {
  std::vector<NodeId> switches;
  if (topology_.is_host(destination)) {
    // Islands are left out, or no two servers could share a table.
    for (const Hop& trunk : trunks_of_[destination]) {
      if (!is_island(trunk.peer)) switches.push_back(trunk.peer);
    }
  } else {
    switches.push_back(destination);
  }
  const auto [table, added] = tables_.try_emplace(switches);
  if (added) table->second = search_from(switches);
  table_of_[destination] = table->second.data();
}

Routes::Table Routes::search_from(const std::vector<NodeId>& switches) const {
  Table table(switch_count_);
  std::vector<NodeId> reached = switches;
  for (const NodeId node : switches) table[switch_index_[node]].distance = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    const NodeId node = reached[next];
    for (const Hop& trunk : trunks_of_[node]) {
      uint16_t& distance = table[switch_index_[trunk.peer]].distance;
      if (distance != kUnreachable) continue;
      distance = table[switch_index_[node]].distance + 1;
      reached.push_back(trunk.peer);
    }
  }
  return table;
}

}  // namespace verbena::sim
