// A .topo file: the size of the tree, then the keys of each tier, from the hosts upward.

#include <array>

#include "sim/input/columns.hpp"
#include "sim/input/htsim/htsim.hpp"
#include "sim/input/section.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kMaxTiers = 3;

struct Tier {
  uint32_t radix_down = 0;
  uint32_t radix_up = 0;
  uint32_t bundle = 1;  ///< Links to each switch below.
  LinkProperties down;
  Duration switch_latency{0};
};

struct Tree {
  uint32_t hosts = 0;
  uint32_t pod_hosts = 0;
  std::vector<Tier> tiers;
};

/// With a table "tier N" for each tier.
Result<Node> parse_topo_keys(const Text& text) {
  constexpr size_t kMaxKeys = 100;
  const auto plain = plain_text(text);
  if (!plain) return failure_of(plain);
  Rows rows(text.name, *plain);
  Node root{.where = text.name + ":1"};
  Node* table = &root;
  while (const auto row = rows.next()) {
    const std::vector<std::string_view> words = split(row->text, " \t\v\f=;\"");
    if (root.children.empty() && (words.size() < 2 || !starts_as_number(words[1]))) continue;  // A title.
    if (words.size() < 2)
      return fail_at(rows.where(), fmt::format("'{}' is not a key and a number", row->text));
    Node entry{Node::Kind::kValue, lowered(words[0]), std::string(words[1]), rows.where()};
    if (entry.key == "tier") {
      entry = {.key = "tier " + entry.text, .where = entry.where};
      table = &root;
    }
    if (table->find(entry.key) != nullptr)
      return fail_at(entry.where, fmt::format("'{}' is given twice", entry.key));
    if (table->children.size() == kMaxKeys) return fail_at(entry.where, "there are too many keys");
    Node& added = table->children.emplace_back(std::move(entry));
    if (added.kind == Node::Kind::kTable) table = &added;
  }
  return root;
}

Tier read_tier(Section section, bool is_top) {
  const auto in_unit = [](const char* unit, auto parse) {
    return [=](std::string_view text) { return parse(std::string(text) + unit); };
  };
  Tier tier;
  section.require({"downlink_speed_gbps", "radix_down", "downlink_latency_ns"});
  if (!is_top) section.require({"radix_up"});
  section.count("radix_down", tier.radix_down, 1, kMaxLinksOfANode);
  section.count("radix_up", tier.radix_up, 0, kMaxLinksOfANode);
  section.count("bundle", tier.bundle, 1, kMaxLinksOfANode);
  section.read_checked(
      [&] {
        section.read("downlink_speed_gbps", tier.down.rate, in_unit("Gbps", parse_rate));
        section.read("downlink_latency_ns", tier.down.delay, in_unit("ns", parse_duration));
      },
      [&] { return validate(tier.down); });
  section.read("switch_latency_ns", tier.switch_latency, in_unit("ns", parse_duration));
  if (tier.switch_latency > kMaxLinkDelay)
    section.complain("switch_latency_ns", "it is over the limit of 10s");
  for (const char* key : {"queue_up", "queue_down"}) {
    if (section.has(key))
      section.complain(key, "a queue size for each tier is not modelled; size the queues in [switch]");
  }
  if (tier.radix_down % tier.bundle != 0) section.complain("bundle", "it does not divide radix_down");
  return tier;
}

/// The radixes and speeds already settle it, so it can only be wrong.
void check_oversubscription(Section section, const Tier& tier, const Tier& above) {
  double stated = 1;
  if (!section.number("oversubscribed", stated) || tier.radix_up == 0) return;
  const double by_ports = static_cast<double>(tier.radix_down) / tier.radix_up;
  const double by_rate = by_ports * static_cast<double>(tier.down.rate.bits_per_second) /
                         static_cast<double>(above.down.rate.bits_per_second);
  if (stated != by_rate && stated != by_ports)
    section.complain("oversubscribed",
                     fmt::format("the radixes and speeds give {}, not {}", by_rate, stated));
}

Tree read_tree(Section& root) {
  Tree tree;
  size_t tiers = 0;
  root.require({"nodes", "tiers", "podsize"});
  root.count("nodes", tree.hosts, 1, kMaxNodes);
  root.count("tiers", tiers, 2, kMaxTiers);
  root.count("podsize", tree.pod_hosts, 1, kMaxNodes);
  const auto name = [](size_t index) { return fmt::format("tier {}", index); };
  for (size_t index = 0; index < tiers; ++index) {
    if (!root.has(name(index))) root.complain("tiers", fmt::format("'Tier {}' is missing", index));
    tree.tiers.push_back(read_tier(root.section(name(index)), index + 1 == tiers));
  }
  for (size_t index = 0; index + 1 < tiers && root.ok(); ++index)
    check_oversubscription(root.section(name(index)), tree.tiers[index], tree.tiers[index + 1]);
  if (tiers > 0) root.section(name(tiers - 1)).find("oversubscribed");
  return tree;
}

Result<> check_tree(const Tree& tree) {
  const std::vector<Tier>& tiers = tree.tiers;
  if (tree.hosts % tree.pod_hosts != 0)
    return fail("Podsize {} does not divide the {} nodes", tree.pod_hosts, tree.hosts);
  if (tiers[0].bundle != 1) return fail("tier 0 has bundles, but a host has one link");
  if (tree.pod_hosts % tiers[0].radix_down != 0)
    return fail("the Radix_Down of tier 0 does not divide Podsize {}", tree.pod_hosts);
  const uint32_t pods = tree.hosts / tree.pod_hosts;
  if (tiers.size() == 2 && pods != 1)
    return fail("a tree of two tiers is one pod, so Podsize must be {}", tree.hosts);
  const std::array<uint64_t, kMaxTiers> below{0, tree.pod_hosts / tiers[0].radix_down, pods};
  for (size_t index = 1; index < tiers.size(); ++index) {
    const Tier& tier = tiers[index];
    if (tiers[index - 1].radix_up == 0 || tiers[index - 1].radix_up % tier.bundle != 0) {
      return fail("the Radix_Up of tier {} is no multiple of the Bundle of tier {}", index - 1, index);
    }
    if (tier.radix_down != below[index] * tier.bundle) {
      return fail(
          "a switch of tier {} joins {} switches in bundles of {}, so its Radix_Down must be {}, not {}",
          index, below[index], tier.bundle, below[index] * tier.bundle, tier.radix_down);
    }
  }
  return {};
}

Result<Topology> build_tree(const Tree& tree) {
  const std::vector<Tier>& tiers = tree.tiers;
  const uint64_t pod_leaves = tree.pod_hosts / tiers[0].radix_down;
  const uint64_t pod_spines = tiers[0].radix_up / tiers[1].bundle;
  const uint64_t leaves = tree.hosts / tiers[0].radix_down;
  const uint64_t spines = pod_spines * (tree.hosts / tree.pod_hosts);
  const uint64_t spine_uplinks = tiers.size() == kMaxTiers ? tiers[1].radix_up : 0;
  const uint64_t cores_of_a_spine = spine_uplinks == 0 ? 0 : spine_uplinks / tiers[2].bundle;
  const uint64_t first_spine = tree.hosts + leaves;
  const uint64_t first_core = first_spine + spines;
  const uint64_t nodes = first_core + pod_spines * cores_of_a_spine;
  if (nodes > kMaxNodes || tree.hosts + leaves * tiers[0].radix_up + spines * spine_uplinks > kMaxLinks) {
    return fail("the tree passes the limit of {} nodes or {} links", kMaxNodes, kMaxLinks);
  }

  Topology topology{.nodes = std::vector(tree.hosts, NodeKind::kHost)};
  topology.nodes.resize(nodes, NodeKind::kSwitch);
  const auto connect = [&](uint64_t lower, uint64_t upper, size_t tier) {
    // A packet spends half of a switch's latency on its way in, and half on its way out.
    LinkProperties link = tiers[tier].down;
    link.delay +=
        (tiers[tier].switch_latency + (tier > 0 ? tiers[tier - 1].switch_latency : Duration(0))) / 2;
    topology.links.insert(topology.links.end(), tiers[tier].bundle,
                          {static_cast<NodeId>(lower), static_cast<NodeId>(upper), link});
  };
  for (uint64_t host = 0; host < tree.hosts; ++host)
    connect(host, tree.hosts + host / tiers[0].radix_down, 0);
  for (uint64_t leaf = 0; leaf < leaves; ++leaf) {
    for (uint64_t spine = 0; spine < pod_spines; ++spine)
      connect(tree.hosts + leaf, first_spine + leaf / pod_leaves * pod_spines + spine, 1);
  }
  for (uint64_t spine = 0; spine < spines; ++spine) {
    for (uint64_t core = 0; core < cores_of_a_spine; ++core)
      connect(first_spine + spine, first_core + spine % pod_spines + core * pod_spines, 2);
  }
  return validate(topology).map([&] { return std::move(topology); });
}

}  // namespace

bool is_htsim_file(const Text& text) {
  constexpr size_t kStart = 1 << 16;
  const std::string plain = plain_text({text.name, text.contents.substr(0, kStart)}).value_or("");
  Rows rows(text.name, plain);
  for (auto row = rows.next(); row && !starts_as_number(row->text); row = rows.next()) {
    const std::string line = lowered(row->text);
    const std::vector<std::string_view> words = split(line, " \t=,;\"");
    if (words.size() == 2 && words[0] == "nodes" && starts_as_number(words[1])) return true;
  }
  return text.name.ends_with(".topo") || text.name.ends_with(".cm");
}

Result<Topology> parse_htsim_topology(const Text& text) {
  const auto keys = parse_topo_keys(text);
  if (!keys) return failure_of(keys);
  Reading reading;
  Section root(*keys, "", reading);
  const Tree tree = read_tree(root);
  if (const auto read = finish(*keys, reading); !read) return failure_of(read);
  auto topology = check_tree(tree).and_then([&] { return build_tree(tree); });
  return topology ? std::move(topology) : fail_at(text.name, topology.error().message);
}

}  // namespace verbena::sim
