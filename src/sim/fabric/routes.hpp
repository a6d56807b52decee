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

/// Shortest paths by hop count over the links that are up, with ECMP. Hosts that hang on the same switches
/// share one table of distances, which is made when it is first needed.
class Routes {
 public:
  Routes(const Scenario& scenario, std::span<const Port> ports);

  std::span<const PortId> ports_of(NodeId node) const { return ports_of_[node]; }

  /// Counts the changes of routes.
  uint32_t epoch() const { return epoch_; }
  /// To be called when a link has gone down or come up.
  void recompute();

  /// The port by which `node` sends the flow, or kNoPort if it has no way or is the destination.
  PortId next_port(NodeId node, const FlowKey& key);
  /// The ports from `node` on, as far as they fit.
  SourceRoute source_route(NodeId node, const FlowKey& key);
  /// Every port from the source on. Empty if there is no way.
  std::vector<PortId> trace(const FlowKey& key);

 private:
  /// From each switch to the nearest of the destination's own.
  using Distances = std::vector<uint16_t>;
  static constexpr uint16_t kUnreachable = UINT16_MAX;

  /// A link to a switch that is up. Routing reads these, which are far smaller than ports.
  struct Trunk {
    PortId port = kNoPort;
    NodeId peer = 0;
  };

  void list_trunks();
  const Distances& distances_to(NodeId destination);
  Distances search_from(const std::vector<NodeId>& switches) const;
  void find_direct_ports(NodeId node, NodeId destination);
  void find_closer_ports(NodeId node, const Distances& distances);

  const Topology& topology_;
  std::span<const Port> ports_;
  std::vector<std::vector<PortId>> ports_of_;
  std::vector<std::vector<Trunk>> trunks_of_;
  std::vector<uint32_t> switch_index_;
  uint32_t switch_count_ = 0;
  uint32_t epoch_ = 1;
  bool descending_;
  std::map<std::vector<NodeId>, Distances> tables_;
  std::vector<const Distances*> table_of_;
  std::vector<PortId> candidates_;
};

}  // namespace verbena::sim
