#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/rate.hpp"
#include "core/base/result.hpp"
#include "core/base/time.hpp"
#include "core/wire/address.hpp"

namespace verbena::sim {

/// Hosts and switches are numbered together, from 0.
using NodeId = uint32_t;

inline constexpr uint32_t kMaxNodes = 65'536;
inline constexpr uint32_t kMaxLinks = 1'000'000;
inline constexpr uint32_t kMaxLinksOfANode = 65'535;
inline constexpr Rate kMinLinkRate = mbps(1);
inline constexpr Rate kMaxLinkRate = gbps(100'000);
inline constexpr Duration kMaxLinkDelay = std::chrono::seconds(10);

struct LinkProperties {
  Rate rate = gbps(100);
  Duration delay = std::chrono::microseconds(1);
  double loss = 0;  ///< The chance for each packet, in each direction.
};

/// Full duplex. A node's ports are numbered from 0 in the order of its links.
struct Link {
  NodeId a = 0;
  NodeId b = 0;
  LinkProperties properties;
};

enum class NodeKind : uint8_t { kHost, kSwitch };

/// A host may have several links, but forwards nothing.
struct Topology {
  std::vector<NodeKind> nodes;
  std::vector<Link> links;

  bool is_host(NodeId node) const { return node < nodes.size() && nodes[node] == NodeKind::kHost; }
  std::vector<NodeId> hosts() const;
};

// Each builder numbers the hosts first, then the switches tier by tier from the hosts upward.
Result<Topology> star(uint32_t hosts, const LinkProperties& link);
Result<Topology> leaf_spine(uint32_t leaves, uint32_t spines, uint32_t hosts_per_leaf,
                            const LinkProperties& host_link, const LinkProperties& fabric_link);
/// `k` pods of k/2 edge and k/2 aggregation switches. `hosts_per_edge` is k/2 without oversubscription.
Result<Topology> fat_tree(uint32_t k, uint32_t hosts_per_edge, const LinkProperties& host_link,
                          const LinkProperties& fabric_link);

/// Servers whose hosts each have a link to the server's own switch, and one to a leaf of their rail.
struct RailShape {
  uint32_t servers = 0;
  uint32_t hosts_per_server = 8;  ///< Also the number of rails.
  uint32_t servers_per_leaf = 0;
  uint32_t spines = 0;  ///< Each has a link to every leaf.
};
/// Hosts are numbered server by server. Then come the servers' switches, the leaves (rail by rail, for each
/// group of servers) and the spines.
Result<Topology> rail(const RailShape& shape, const LinkProperties& server_link,
                      const LinkProperties& host_link, const LinkProperties& fabric_link);

/// The list itself, or if it is empty, all hosts but `except`.
std::vector<NodeId> hosts_or_all(const Topology& topology, const std::vector<NodeId>& hosts,
                                 std::optional<NodeId> except = std::nullopt);

Result<> check_node(const Topology& topology, uint64_t node);
Result<> check_host(const Topology& topology, uint64_t node);
Result<> validate(const LinkProperties& link);
/// What is wrong with one link, for readers that know its file and line. validate() includes it.
Result<> check_link(const Topology& topology, const Link& link);
Result<> validate(const Topology& topology);

/// 11.x.y.1, where x and y are the two bytes of the node's number.
constexpr uint32_t ipv4_of(NodeId node) { return 0x0b000001 | node << 8; }
constexpr wire::Address address_of(NodeId node) { return wire::Address::from_ipv4(ipv4_of(node)); }
constexpr NodeId node_of(const wire::Address& address) { return address.ipv4() >> 8 & 0xffff; }

}  // namespace verbena::sim
