// The sections of a TOML scenario that describe nodes and links.

#include "sim/input/loader.hpp"

namespace verbena::sim {
namespace {

enum class Shape : uint8_t { kStar, kLeafSpine, kFatTree, kRail, kExplicit, kFile };

void read_link_properties(Section& section, const std::string& prefix, LinkProperties& link) {
  section.read_checked(
      [&] {
        section.rate(prefix + "rate", link.rate);
        section.duration(prefix + "delay", link.delay);
        section.fraction(prefix + "loss", link.loss);
      },
      [&] { return validate(link); });
}

uint32_t required_count(Section& section, std::string_view key) {
  uint32_t count = 1;
  section.require({key});
  section.count(key, count, 1, kMaxNodes);
  return count;
}

/// "a = ..., b = ..." stands for a link from each node of `a` to each of `b`.
void read_explicit_links(Section& entry, LinkProperties properties, Topology& topology) {
  std::vector<NodeId> near;
  std::vector<NodeId> far;
  entry.require({"a", "b"});
  entry.nodes("a", near, topology);
  entry.nodes("b", far, topology);
  read_link_properties(entry, "", properties);
  if (topology.links.size() + near.size() * far.size() > kMaxLinks) {
    entry.complain("", fmt::format("this passes the limit of {} links", kMaxLinks));
  }
  for (size_t index = 0; entry.ok() && index < near.size() * far.size(); ++index) {
    topology.links.push_back({near[index / far.size()], far[index % far.size()], properties});
    if (const auto valid = check_link(topology, topology.links.back()); !valid) {
      entry.complain("b", valid.error().message);
    }
  }
}

Topology read_explicit(Section& section, const LinkProperties& properties) {
  Topology topology{.nodes = std::vector(required_count(section, "nodes"), NodeKind::kHost)};
  std::vector<NodeId> switches;
  section.require({"links"});
  section.nodes("switches", switches, topology);
  for (const NodeId node : switches) topology.nodes[node] = NodeKind::kSwitch;
  for (Section& entry : section.sections("links")) read_explicit_links(entry, properties, topology);
  return topology;
}

Result<Topology> read_rail(Section& section, const LinkProperties& link, const LinkProperties& fabric_link) {
  LinkProperties server_link{.rate = gbps(3600), .delay = link.delay};
  read_link_properties(section, "server_", server_link);
  RailShape shape{.servers = required_count(section, "servers")};
  section.count("hosts_per_server", shape.hosts_per_server, 1, kMaxNodes);
  shape.servers_per_leaf = shape.servers;
  section.count("servers_per_leaf", shape.servers_per_leaf, 1, kMaxNodes);
  shape.spines = shape.servers_per_leaf;
  section.count("spines", shape.spines, 0, kMaxNodes);
  return rail(shape, server_link, link, fabric_link);
}

Result<Topology> build_topology(Section& section, Shape shape) {
  LinkProperties link;
  read_link_properties(section, "", link);
  if (shape == Shape::kExplicit) return read_explicit(section, link);
  if (shape == Shape::kStar) return star(required_count(section, "hosts"), link);

  LinkProperties fabric_link = link;
  read_link_properties(section, "fabric_", fabric_link);
  if (shape == Shape::kRail) return read_rail(section, link, fabric_link);
  if (shape == Shape::kLeafSpine) {
    const uint32_t leaves = required_count(section, "leaves");
    const uint32_t spines = required_count(section, "spines");
    return leaf_spine(leaves, spines, required_count(section, "hosts_per_leaf"), link, fabric_link);
  }
  const uint32_t k = required_count(section, "k");
  if (k % 2 != 0) section.complain("k", fmt::format("'{}' is odd, and a fat tree's k must be even", k));
  uint32_t hosts_per_edge = k / 2;
  section.count("hosts_per_edge", hosts_per_edge, 1, kMaxNodes);
  return fat_tree(k, hosts_per_edge, link, fabric_link);
}

std::vector<bool> node_set(Section& entry, std::string_view key, const Topology& topology) {
  std::vector<NodeId> nodes;
  std::vector<bool> members(topology.nodes.size(), !entry.nodes(key, nodes, topology));
  for (const NodeId node : nodes) members[node] = true;
  return members;
}

/// The links from any node of `a` to any of `b`, or to anywhere.
std::vector<Link*> chosen_links(Section& entry, Topology& topology) {
  entry.require({"a"});
  const std::vector<bool> near = node_set(entry, "a", topology);
  const std::vector<bool> far = node_set(entry, "b", topology);
  std::vector<Link*> chosen;
  for (Link& link : topology.links) {
    if ((near[link.a] && far[link.b]) || (near[link.b] && far[link.a])) chosen.push_back(&link);
  }
  if (chosen.empty()) entry.complain("a", "no link joins these nodes");
  return chosen;
}

void read_link_override(Section& entry, const Loader& loader) {
  LinkProperties given;
  read_link_properties(entry, "", given);
  for (Link* link : chosen_links(entry, loader.scenario().topology)) {
    if (entry.has("rate")) link->properties.rate = given.rate;
    if (entry.has("delay")) link->properties.delay = given.delay;
    if (entry.has("loss")) link->properties.loss = given.loss;
  }
}

void read_failure(Section& entry, const Loader& loader) {
  Scenario& scenario = loader.scenario();
  entry.require({"time"});
  const std::vector<Link*> links = chosen_links(entry, scenario.topology);
  LinkFailure times;
  entry.read_checked(
      [&] {
        entry.duration("time", times.time);
        entry.duration("repair", times.repair_time);
      },
      [&] { return check_times(times); });
  for (const Link* link : links)
    scenario.failures.push_back({link->a, link->b, times.time, times.repair_time});
}

void read_host_override(Section& entry, const Loader& loader) {
  Scenario& scenario = loader.scenario();
  std::vector<NodeId> hosts;
  entry.require({"hosts"});
  if (!entry.hosts("hosts", hosts, scenario.topology)) return;
  const auto read_for = [&](NodeId host) {
    read_host_settings(entry, scenario.host_overrides.try_emplace(host, scenario.hosts).first->second);
  };
  loader.read_validated(entry, [&] { read_for(hosts.front()); });
  for (const NodeId host : hosts) read_for(host);
}

}  // namespace

void read_topology(Section section, const Loader& loader) {
  Shape shape = Shape::kFile;
  if (!section.has("file")) section.require({"kind"});
  section.choice("kind", shape,
                 {{"star", Shape::kStar},
                  {"leaf-spine", Shape::kLeafSpine},
                  {"fat-tree", Shape::kFatTree},
                  {"rail", Shape::kRail},
                  {"explicit", Shape::kExplicit},
                  {"file", Shape::kFile}});
  if (shape == Shape::kFile) {
    section.require({"file"});
    loader.read_topology_file(section, "file");
    return;
  }
  if (section.has("file")) section.complain("file", "a file goes with kind = \"file\"");
  auto topology = build_topology(section, shape);
  const Result<> valid = topology ? validate(*topology) : failure_of(topology);
  if (!valid) section.complain("", valid.error().message);
  if (section.ok()) loader.scenario().topology = std::move(*topology);
}

void read_exceptions(Section& root, const Loader& loader) {
  for (Section& entry : root.sections("link_override")) read_link_override(entry, loader);
  for (Section& entry : root.sections("failure")) read_failure(entry, loader);
  for (Section& entry : root.sections("pause_storm")) read_pause_storm(entry, loader);
  for (Section& entry : root.sections("host_override")) read_host_override(entry, loader);
}

}  // namespace verbena::sim
