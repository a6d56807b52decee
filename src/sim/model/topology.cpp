#include "sim/model/topology.hpp"

#include "sim/model/checks.hpp"

namespace verbena::sim {
namespace {

Result<> check_size(uint64_t nodes, uint64_t links) {
  if (nodes > kMaxNodes) return fail("the topology has {} nodes; the limit is {}", nodes, kMaxNodes);
  if (links > kMaxLinks) return fail("the topology has {} links; the limit is {}", links, kMaxLinks);
  return {};
}

/// Hosts, dealt in order to the first `edges` switches, with room for `fabric_links` more links.
Result<Topology> racks(uint64_t edges, uint64_t hosts_per_edge, uint64_t switches, uint64_t fabric_links,
                       const LinkProperties& link) {
  if (auto fits = check_size(std::max(switches, hosts_per_edge), 0); !fits) return failure_of(fits);
  const uint64_t hosts = edges * hosts_per_edge;
  if (hosts == 0) return fail("the topology has no hosts");
  if (auto fits = check_size(hosts + switches, hosts + fabric_links); !fits) return failure_of(fits);

  Topology topology;
  topology.nodes.assign(hosts, NodeKind::kHost);
  topology.nodes.resize(hosts + switches, NodeKind::kSwitch);
  for (NodeId host = 0; host < hosts; ++host) {
    topology.links.push_back({host, static_cast<NodeId>(hosts + host / hosts_per_edge), link});
  }
  return topology;
}

}  // namespace

std::vector<NodeId> Topology::hosts() const {
  std::vector<NodeId> found;
  for (NodeId node = 0; node < nodes.size(); ++node) {
    if (is_host(node)) found.push_back(node);
  }
  return found;
}

std::vector<NodeId> hosts_or_all(const Topology& topology, const std::vector<NodeId>& hosts,
                                 std::optional<NodeId> except) {
  if (!hosts.empty()) return hosts;
  std::vector<NodeId> all = topology.hosts();
  if (except) std::erase(all, *except);
  return all;
}

Result<Topology> star(uint32_t hosts, const LinkProperties& link) { return racks(1, hosts, 1, 0, link); }

Result<Topology> leaf_spine(uint32_t leaves, uint32_t spines, uint32_t hosts_per_leaf,
                            const LinkProperties& host_link, const LinkProperties& fabric_link) {
  if (spines == 0) return fail("a leaf-spine topology needs at least one spine");
  auto topology =
      racks(leaves, hosts_per_leaf, uint64_t{leaves} + spines, uint64_t{leaves} * spines, host_link);
  if (!topology) return topology;

  const NodeId first_leaf = leaves * hosts_per_leaf;
  for (uint32_t leaf = 0; leaf < leaves; ++leaf) {
    for (uint32_t spine = 0; spine < spines; ++spine) {
      topology->links.push_back({first_leaf + leaf, first_leaf + leaves + spine, fabric_link});
    }
  }
  return topology;
}

Result<Topology> fat_tree(uint32_t k, uint32_t hosts_per_edge, const LinkProperties& host_link,
                          const LinkProperties& fabric_link) {
  if (k == 0 || k % 2 != 0) return fail("a fat tree's k must be even and at least 2, not {}", k);
  if (k > kMaxNodes) return fail("a fat tree with k = {} has more than the limit of {} nodes", k, kMaxNodes);
  const uint32_t half = k / 2;
  const uint64_t edges = uint64_t{k} * half;
  auto topology = racks(edges, hosts_per_edge, 2 * edges + edges / 2, 2 * edges * half, host_link);
  if (!topology) return topology;

  const NodeId first_edge = edges * hosts_per_edge;
  const NodeId first_aggregation = first_edge + edges;
  const NodeId first_core = first_aggregation + edges;
  for (uint32_t index = 0; index < edges; ++index) {
    const uint32_t place = index % half;
    for (uint32_t up = 0; up < half; ++up) {
      topology->links.push_back({first_edge + index, first_aggregation + index - place + up, fabric_link});
      topology->links.push_back({first_aggregation + index, first_core + place * half + up, fabric_link});
    }
  }
  return topology;
}

Result<Topology> rail(const RailShape& shape, const LinkProperties& server_link,
                      const LinkProperties& host_link, const LinkProperties& fabric_link) {
  if (shape.servers_per_leaf == 0) return fail("a rail's leaf needs at least one server");
  const uint64_t rails = shape.hosts_per_server;
  const uint64_t leaves =
      (uint64_t{shape.servers} + shape.servers_per_leaf - 1) / shape.servers_per_leaf * rails;
  auto topology = racks(shape.servers, rails, shape.servers + leaves + shape.spines,
                        shape.servers * rails + leaves * shape.spines, server_link);
  if (!topology) return topology;

  const NodeId hosts = shape.servers * rails;
  const NodeId first_leaf = hosts + shape.servers;
  const NodeId first_spine = first_leaf + leaves;
  for (NodeId host = 0; host < hosts; ++host) {
    const NodeId leaf = first_leaf + host / rails / shape.servers_per_leaf * rails + host % rails;
    topology->links.push_back({host, leaf, host_link});
  }
  for (NodeId leaf = first_leaf; leaf < first_spine; ++leaf) {
    for (uint32_t spine = 0; spine < shape.spines; ++spine) {
      topology->links.push_back({leaf, first_spine + spine, fabric_link});
    }
  }
  return topology;
}

Result<> check_node(const Topology& topology, uint64_t node) {
  if (node < topology.nodes.size()) return {};
  return fail("there is no node {}: the topology has {}, numbered from 0", node, topology.nodes.size());
}

Result<> check_host(const Topology& topology, uint64_t node) {
  if (auto exists = check_node(topology, node); !exists) return exists;
  if (!topology.is_host(node)) return fail("node {} is a switch, not a host", node);
  return {};
}

Result<> validate(const LinkProperties& link) {
  Checks checks;
  checks.range("a link's rate", link.rate, kMinLinkRate, kMaxLinkRate);
  checks.range("a link's delay", link.delay, {}, kMaxLinkDelay);
  checks.range("a link's loss", link.loss, 0, 1);
  return checks.result();
}

Result<> check_link(const Topology& topology, const Link& link) {
  for (const NodeId end : {link.a, link.b}) {
    if (auto exists = check_node(topology, end); !exists) return exists;
  }
  if (link.a == link.b) return fail("a link joins node {} to itself", link.a);
  return validate(link.properties);
}

Result<> validate(const Topology& topology) {
  if (auto fits = check_size(topology.nodes.size(), topology.links.size()); !fits) return fits;
  if (topology.hosts().empty()) return fail("the topology has no hosts");
  std::vector<uint32_t> link_counts(topology.nodes.size());
  for (const Link& link : topology.links) {
    if (auto valid = check_link(topology, link); !valid) {
      return fail("the link from {} to {}: {}", link.a, link.b, valid.error().message);
    }
    for (const NodeId node : {link.a, link.b}) {
      if (++link_counts[node] > kMaxLinksOfANode)
        return fail("node {} has more than the limit of {} links", node, kMaxLinksOfANode);
    }
  }
  return {};
}

}  // namespace verbena::sim
