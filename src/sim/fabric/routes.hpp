#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>
#include "sim/fabric/port.hpp"

namespace verbena::sim {

/// What ECMP hashes.
struct FlowKey {
  NodeId source = 0;
  NodeId destination = 0;
  uint16_t source_port = 0;
  uint16_t destination_port = 0;

  FlowKey reversed() const { return {destination, source, destination_port, source_port}; }
};

/// A packet's entropy varies its source port.
inline FlowKey key_of(const PacketBuffer& buffer) {
  const wire::Path& path = buffer.packet.path;
  return {node_of(path.source), node_of(path.destination),
          static_cast<uint16_t>(path.source_port + buffer.packet.entropy), buffer.destination_port};
}

/// A way out of a node. Routing reads these, which are far smaller than ports.
struct Hop {
  PortId port = kNoPort;
  NodeId peer = 0;
  uint16_t index = 0;
  uint16_t far_index = 0;

  auto operator<=>(const Hop&) const = default;
};

/// Shortest paths by hop count over the links that are known to be up, with ECMP. Hosts that hang on the same
/// switches share one table, which is filled as it is needed.
class Routes {
 public:
  Routes(const Scenario& scenario, std::span<const Port> ports);

  std::span<const PortId> ports_of(NodeId node) const { return ports_of_[node]; }
  /// Whether it is a switch with no link to another, such as the one inside a server.
  bool is_island(NodeId node) const { return !topology_.is_host(node) && trunks_of_[node].empty(); }

  /// Counts the changes of routes.
  uint32_t epoch() const { return epoch_; }
  /// Learns that a failure of the links between two nodes has begun or ended.
  void set_failed(NodeId a, NodeId b, bool failed);

  /// The equally short ways on from `node`: none if it has no way or is the destination. They last until the
  /// next call of any function here.
  std::span<const Hop> next_hops(NodeId node, NodeId destination);
  /// ECMP's choice among `hops`, which must not be empty.
  Hop pick(std::span<const Hop> hops, NodeId node, const FlowKey& key) const;
  /// The port by which `node` sends the flow, or kNoPort.
  PortId next_port(NodeId node, const FlowKey& key);
  /// The ports from `node` on, as far as they fit.
  SourceRoute source_route(NodeId node, const FlowKey& key);
  /// Every port from the source on. Empty if there is no way.
  std::vector<PortId> trace(const FlowKey& key);

 private:
  static constexpr uint16_t kUnreachable = UINT16_MAX;
  using Group = std::vector<Hop>;

  /// What one switch knows of one destination.
  struct Entry {
    uint32_t first_hop = 0;            ///< In `hops_`.
    uint16_t hop_count = 0;            ///< 0 until it is asked for.
    uint16_t distance = kUnreachable;  ///< To the nearest of the destination's own switches.
  };
  using Table = std::vector<Entry>;

  Hop hop_by(PortId id) const;
  void list_trunks(NodeId node);
  Entry& entry_for(NodeId switch_node, NodeId destination);
  [[gnu::noinline]] void make_table(NodeId destination);
  Table search_from(const std::vector<NodeId>& switches) const;
  [[gnu::noinline]] std::span<const Hop> next_hops_of_host(NodeId host, NodeId destination);
  [[gnu::noinline]] void fill(Entry& entry, NodeId node, NodeId destination);
  /// Leaves the trunks of `node` that lead closest to the destination in `found_`.
  void find_closest(NodeId node, NodeId destination);

  const Topology& topology_;
  std::span<const Port> ports_;
  std::vector<std::vector<PortId>> ports_of_;
  std::vector<uint32_t> failures_;  ///< By link: how many are known to be in force.
  std::vector<Group> trunks_of_;    ///< By node: its links to switches that are up.
  std::vector<uint32_t> switch_index_;
  uint32_t switch_count_ = 0;
  uint32_t epoch_ = 1;
  uint32_t salt_;
  bool descending_;
  std::map<std::vector<NodeId>, Table> tables_;
  std::vector<Entry*> table_of_;
  std::map<Group, uint32_t> group_places_;  ///< Tables share their groups, of which a switch has few.
  std::vector<Hop> hops_;                   ///< Those groups, one after another.
  Group found_;
};

}  // namespace verbena::sim
