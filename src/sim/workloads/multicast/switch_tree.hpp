#pragma once

#include <deque>
#include <map>
#include <optional>

#include "core/multicast/replicator.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// One group's tree: a multicast::Replicator on each switch between the sender and the members. It is set up
/// at once and without packets, and stays as it is when a link fails.
class SwitchTree {
 public:
  /// `region` is what the sender writes to.
  SwitchTree(Cluster& cluster, NodeId sender, engine::QueuePair& queue_pair, const multicast::Region& region,
             uint8_t priority);

  /// Joins the member to the nearest switch of the tree, and connects its queue pair.
  Result<> add_member(NodeId host, engine::QueuePair& queue_pair, const multicast::Region& region);

 private:
  struct Branch final : multicast::PacketOutput {
    Branch(Cluster& owner, NodeId switch_node) : cluster(owner), node(switch_node) {}
    void send(const wire::Packet& packet, uint32_t /*port*/) override { cluster.emit(node, packet); }
    wire::Qpn next_qpn() { return wire::Qpn{first_qpn + qpn_count++}; }

    Cluster& cluster;
    NodeId node;
    uint32_t first_qpn = 0;
    uint32_t qpn_count = 0;
    std::optional<multicast::Replicator> replicator;
  };

  Branch& add_branch(NodeId node);
  Result<Branch*> add_root(NodeId node);
  Branch& extend(Branch& parent, NodeId node);
  multicast::QueuePairContext connection(Branch& from, NodeId to, wire::Qpn remote);
  Result<> connect_host(NodeId host, engine::QueuePair& queue_pair,
                        const multicast::QueuePairContext& from_switch);

  Cluster& cluster_;
  NodeId sender_;
  engine::QueuePair& senders_queue_pair_;
  multicast::Region region_;
  uint8_t priority_;
  Random random_;
  multicast::Counters counters_;
  std::deque<Branch> branches_;  ///< The root first.
};

}  // namespace verbena::sim
