#include "sim/workloads/multicast/switch_tree.hpp"

#include "core/wire/hello.hpp"

namespace verbena::sim {

namespace {

// Enough for a leg to every node.
constexpr uint32_t kQpnsOfProgram = kMaxNodes;

}  // namespace

SwitchTree::SwitchTree(Cluster& cluster, NodeId sender, engine::QueuePair& queue_pair,
                       const multicast::Region& region, uint8_t priority)
    : cluster_(cluster),
      sender_(sender),
      senders_queue_pair_(queue_pair),
      region_(region),
      priority_(priority),
      random_(cluster.make_random()) {}

SwitchTree::Branch& SwitchTree::add_branch(NodeId node) {
  Branch& branch = branches_.emplace_back(cluster_, node);
  // Other groups may have programs on the same switch. Each has its own block of numbers.
  const uint32_t program = cluster_.install(node, [this, &branch](const wire::Packet& packet) {
    if (raw(packet.destination_qp) - branch.first_qpn >= branch.qpn_count) return;
    branch.replicator->handle_packet(packet, cluster_.now());
  });
  branch.first_qpn = 2 + program * kQpnsOfProgram;
  return branch;
}

multicast::QueuePairContext SwitchTree::connection(Branch& from, NodeId to, wire::Qpn remote) {
  return {.path = {address_of(from.node), address_of(to)},
          .local = from.next_qpn(),
          .remote = remote,
          .first_psn = wire::Psn(random_.next())};
}

Result<> SwitchTree::connect_host(NodeId host, engine::QueuePair& queue_pair,
                                  const multicast::QueuePairContext& from_switch) {
  return cluster_.machine(host).connect(queue_pair, {.node = node_of(from_switch.path.source),
                                                     .queue_pair = from_switch.local,
                                                     .priority = priority_,
                                                     .send_psn = from_switch.first_psn,
                                                     .receive_psn = from_switch.first_psn,
                                                     .features = wire::kSelectiveRecovery,
                                                     .congestion = cluster_.congestion()});
}

Result<SwitchTree::Branch*> SwitchTree::add_root(NodeId node) {
  Branch& root = add_branch(node);
  const multicast::QueuePairContext upward =
      connection(root, sender_, engine::Nic::number(senders_queue_pair_));
  root.replicator.emplace(upward, region_, root, counters_);
  if (settings_of(cluster_.scenario(), sender_).nic.recovery.mode != engine::Recovery::kGoBackN) {
    root.replicator->allow_selective();
  }
  return connect_host(sender_, senders_queue_pair_, upward).map([&] { return &root; });
}

SwitchTree::Branch& SwitchTree::extend(Branch& parent, NodeId node) {
  Branch& child = add_branch(node);
  const multicast::QueuePairContext downward = connection(parent, node, child.next_qpn());
  parent.replicator->add_member(downward, region_);
  const multicast::QueuePairContext upward{.path = {downward.path.destination, downward.path.source},
                                           .local = downward.remote,
                                           .remote = downward.local,
                                           .first_psn = downward.first_psn};
  child.replicator.emplace(upward, region_, child, counters_);
  child.replicator->allow_selective();
  return child;
}

Result<> SwitchTree::add_member(NodeId host, engine::QueuePair& queue_pair, const multicast::Region& region) {
  if (branches_.empty()) {
    const std::vector<NodeId> way = cluster_.path(sender_, host);
    if (way.size() < 3) return fail("no switch lies between hosts {} and {}", sender_, host);
    if (const auto root = add_root(way[1]); !root) return failure_of(root);
  }
  Branch* branch = nullptr;
  std::vector<NodeId> shortest;
  for (Branch& candidate : branches_) {
    std::vector<NodeId> way = cluster_.path(candidate.node, host);
    if (way.empty() || (branch != nullptr && way.size() >= shortest.size())) continue;
    branch = &candidate;
    shortest = std::move(way);
  }
  if (branch == nullptr) return fail("no switch of the group's tree reaches host {}", host);
  for (size_t hop = 1; hop + 1 < shortest.size(); ++hop) branch = &extend(*branch, shortest[hop]);
  const multicast::QueuePairContext downward = connection(*branch, host, engine::Nic::number(queue_pair));
  branch->replicator->add_member(downward, region);
  return connect_host(host, queue_pair, downward);
}

}  // namespace verbena::sim
