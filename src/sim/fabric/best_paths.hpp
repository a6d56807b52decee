#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>
#include "sim/fabric/routes.hpp"

namespace verbena::sim {

/// The peer, rate and delay of each. Hosts with the same links have the same paths.
using HostLinks = std::vector<std::tuple<NodeId, Rate, Picoseconds>>;
HostLinks links_of(NodeId host, const Routes& routes, std::span<const Port> ports);

/// Finds the fastest of the paths that routes offer between two hosts when no link has failed.
class BestPaths {
 public:
  struct Choice {
    /// Which is fastest depends on a flow's size. Their ports may be those of other hosts with the same
    /// links.
    std::vector<std::vector<PortId>> paths;
    std::vector<double> rates;  ///< For each step of the way, of all links that a connection can use at once.
  };

  /// `routes` are the run's.
  BestPaths(const Scenario& scenario, std::span<const Port> ports, Routes& routes);

  /// Whether every path between them is as fast as any other, and no link ever fails.
  bool all_alike(NodeId source, NodeId destination);
  /// It lasts until the next call.
  const Choice& between(NodeId source, NodeId destination);

 private:
  Routes& sound_routes() { return spare_routes_ ? *spare_routes_ : routes_; }
  uint32_t kind_of(NodeId host);
  Choice search(NodeId source, NodeId destination);

  std::span<const Port> ports_;
  Routes& routes_;
  std::optional<Routes> spare_routes_;  ///< That hear of no failure, if the scenario has any.
  uint32_t mtu_;
  bool trunks_alike_ = true;
  std::map<HostLinks, uint32_t> kinds_;
  std::vector<uint32_t> kind_of_;  ///< From 1; 0 until it is asked for.
  std::map<std::pair<uint32_t, uint32_t>, Choice> choices_;
};

}  // namespace verbena::sim
