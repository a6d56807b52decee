#include "sim/workloads/multicast/broadcast.hpp"

#include <algorithm>

#include "sim/fabric/frame_sizes.hpp"
#include "sim/model/results.hpp"
#include "sim/model/site.hpp"
#include "sim/workloads/multicast/switch_tree.hpp"

namespace verbena::sim {
namespace {

constexpr uint32_t kRelayDepth = 4096;
constexpr uint64_t kMaxVerifiedBroadcastBytes = 1 << 30;  // Of all hosts together.

/// Every method is a tree of hosts in which each writes to its children the chunks that it has. With
/// multicast the sender has one child, the group.
class BroadcastRun final : public Workload {
 public:
  explicit BroadcastRun(Broadcast traffic) : traffic_(std::move(traffic)) {}

  Result<> start(Cluster& cluster) override {
    cluster_ = &cluster;
    chunk_bytes_ =
        traffic_.method == BroadcastMethod::kChain ? traffic_.chunk_bytes : Broadcast::kMaxChunkBytes;
    const Result<> ready =
        validate_broadcast(cluster.scenario(), traffic_)
            .and_then([&] { return place_hosts(); })
            .and_then([&] {
              return traffic_.method == BroadcastMethod::kMulticast ? connect_group() : connect_relays();
            });
    if (!ready) return fail("broadcast: {}", ready.error().message);
    chunks_ = (traffic_.bytes + chunk_bytes_ - 1) / chunk_bytes_;
    cluster.at(Time(traffic_.start), [this] { handle_chunks(relays_.front(), chunks_); });
    return {};
  }

  bool done() const override { return problem_ || (chunks_ != 0 && completed_ == chunks_ * hops_.size()); }
  double progress() const override {
    return static_cast<double>(completed_) / static_cast<double>(chunks_ * hops_.size());
  }

  void report(Results& results) override {
    if (problem_ || !done()) {
      results.warnings.push_back(fmt::format("The broadcast from host {} did not finish: {}.",
                                             relays_.front().host, problem_.value_or("the run ended first")));
      return;
    }
    double sender_bytes = 0;
    double fabric_bytes = 0;
    for (const PortResult& port : results.ports) {
      fabric_bytes += static_cast<double>(port.bytes_sent);
      if (port.node == relays_.front().host) sender_bytes += static_cast<double>(port.bytes_sent);
    }
    const std::chrono::duration<double, std::micro> taken = end_ - Time(traffic_.start);
    results.metrics.push_back({"broadcast_time_us", taken.count()});
    results.metrics.push_back({"broadcast_sender_bytes", sender_bytes});
    results.metrics.push_back({"broadcast_fabric_bytes", fabric_bytes});
  }

 private:
  struct Hop;
  struct Relay {
    NodeId host = 0;
    std::vector<std::byte> memory;  ///< Only with verify_payload.
    multicast::Region region;
    Site site;
    engine::QueuePair* inward = nullptr;
    std::vector<Hop*> hops;
    uint64_t chunks = 0;
  };
  struct Hop {
    Relay* from = nullptr;
    Relay* to = nullptr;  ///< Null for the group.
    engine::QueuePair* queue_pair = nullptr;
    multicast::Region target;
    bool open = false;
    uint64_t posted = 0;
    uint64_t completed = 0;
  };

  Result<> place_hosts() {
    for (const NodeId host : hosts_or_all(cluster_->scenario().topology, traffic_.hosts)) {
      Relay& relay = relays_.emplace_back(Relay{.host = host});
      engine::RegionSpec spec{.access = engine::kLocalWrite | engine::kRemoteWrite,
                              .address = uint64_t{host} << 44,
                              .length = traffic_.bytes};
      if (cluster_->scenario().verify_payload) {
        relay.memory.resize(traffic_.bytes);
        spec.location = reinterpret_cast<uintptr_t>(relay.memory.data());
      }
      const auto site = make_site(
          cluster_->machine(host), [this, &relay](const auto& done) { handle_completion(relay, done); },
          spec);
      if (!site) return failure_of(site);
      relay.site = *site;
      relay.region = {spec.address, spec.length, site->region};
    }
    Random random = cluster_->make_random();
    for (std::byte& byte : relays_.front().memory) byte = static_cast<std::byte>(random.next());
    return {};
  }

  static Endpoint endpoint(const Relay& relay) { return relay.site.endpoint(kRelayDepth, kRelayDepth); }

  Result<> connect_group() {
    const multicast::Region group{0, traffic_.bytes, wire::Key{1}};
    for (Relay& relay : relays_) {
      const auto queue_pair = relay.site.machine->nic().create_queue_pair(endpoint(relay).spec);
      if (!queue_pair) return failure_of(queue_pair);
      if (!tree_) {
        tree_.emplace(*cluster_, relay.host, **queue_pair, group, traffic_.priority);
        relay.hops.push_back(&hops_.emplace_back(Hop{&relay, nullptr, *queue_pair, group}));
      } else if (auto added = tree_->add_member(relay.host, **queue_pair, relay.region); !added) {
        return added;
      }
    }
    return {};
  }

  size_t parent_of(size_t rank) const {
    if (traffic_.method == BroadcastMethod::kUnicast) return 0;
    return traffic_.method == BroadcastMethod::kChain ? rank - 1 : rank & (rank - 1);
  }

  // The last rank comes first. In a binomial tree that serves the largest subtree first, and leaves the
  // busiest rounds to neighbours, whose WRITEs share no link.
  Result<> connect_relays() {
    for (size_t rank = relays_.size() - 1; rank > 0; --rank) {
      Relay& parent = relays_[parent_of(rank)];
      Relay& child = relays_[rank];
      const auto connection = cluster_->connect(endpoint(parent), endpoint(child), traffic_.priority);
      if (!connection) return failure_of(connection);
      child.inward = connection->server;
      parent.hops.push_back(&hops_.emplace_back(Hop{&parent, &child, connection->client, child.region}));
    }
    for (Relay& relay : relays_) {
      if (relay.inward == nullptr || relay.hops.empty()) continue;
      for (uint64_t count = std::min<uint64_t>(kRelayDepth, traffic_.bytes / chunk_bytes_ + 1); count > 0;
           --count) {
        post_receive(relay);
      }
    }
    return {};
  }

  // How long the whole message keeps the host's link busy.
  Duration sending_time(NodeId host) const {
    const Scenario& scenario = cluster_->scenario();
    const auto link = std::ranges::find_if(
        scenario.topology.links, [host](const Link& one) { return one.a == host || one.b == host; });
    const uint64_t overhead =
        FrameSizes(scenario).overhead(wire::Opcode::kWriteMiddle) + scenario.framing.gap_bytes;
    const uint64_t bytes = traffic_.bytes + (traffic_.bytes / scenario.transport.mtu + 1) * overhead;
    return Duration(static_cast<int64_t>(link->properties.rate.nanoseconds_for(bytes)));
  }

  void handle_chunks(Relay& relay, uint64_t count) {
    const bool is_first = relay.chunks == 0;
    relay.chunks += count;
    // A binomial tree's next WRITE starts as the last one leaves, without waiting for its acknowledgement.
    const Duration stagger =
        traffic_.method == BroadcastMethod::kBinomial ? sending_time(relay.host) : Duration(0);
    Time opening = cluster_->now();
    for (Hop* hop : relay.hops) {
      post_writes(*hop);
      if (!is_first) continue;
      cluster_->at(std::exchange(opening, opening + stagger), [this, hop] {
        hop->open = true;
        post_writes(*hop);
      });
    }
  }

  void post_writes(Hop& hop) {
    const Relay& from = *hop.from;
    const bool is_relayed = hop.to != nullptr && !hop.to->hops.empty();
    for (; hop.open && hop.posted < std::min(from.chunks, hop.completed + kRelayDepth); ++hop.posted) {
      const uint64_t offset = hop.posted * chunk_bytes_;
      const engine::Segment source{from.region.address + offset,
                                   static_cast<uint32_t>(std::min(chunk_bytes_, traffic_.bytes - offset)),
                                   from.region.key};
      const engine::SendRequest request{
          .id = static_cast<uint64_t>(std::ranges::find(from.hops, &hop) - from.hops.begin()),
          .verb = is_relayed ? engine::Verb::kWriteImmediate : engine::Verb::kWrite,
          .segments = {&source, 1},
          .remote_address = hop.target.address + offset,
          .remote_key = hop.target.key};
      cluster_->abort_on_failure(
          from.site.machine->nic().post_send(*hop.queue_pair, request, cluster_->now()));
    }
  }

  void post_receive(Relay& relay) {
    cluster_->abort_on_failure(relay.site.machine->nic().post_receive(*relay.inward, {}, cluster_->now()));
  }

  void handle_completion(Relay& relay, const engine::Completion& completion) {
    if (problem_) return;
    if (completion.status != engine::Status::kSuccess) {
      problem_ = fmt::format("host {} {}", relay.host, describe_failure(completion.status));
    } else if (completion.kind == engine::CompletionKind::kReceiveWriteImmediate) {
      post_receive(relay);
      handle_chunks(relay, 1);
    } else {
      Hop& hop = *relay.hops[completion.id];
      ++hop.completed;
      ++completed_;
      post_writes(hop);
      if (done()) finish();
    }
  }

  void finish() {
    end_ = cluster_->now();
    for (const Relay& relay : relays_) {
      if (relay.memory != relays_.front().memory)
        problem_ = fmt::format("host {} has the wrong bytes", relay.host);
    }
  }

  Broadcast traffic_;
  Cluster* cluster_ = nullptr;
  uint64_t chunk_bytes_ = 0;
  uint64_t chunks_ = 0;
  std::deque<Relay> relays_;  ///< The sender first.
  std::deque<Hop> hops_;
  std::optional<SwitchTree> tree_;
  uint64_t completed_ = 0;
  std::optional<std::string> problem_;
  Time end_{};
};

}  // namespace

Result<> validate_broadcast(const Scenario& scenario, const Broadcast& broadcast) {
  if (broadcast.chunk_bytes == 0 || broadcast.chunk_bytes > Broadcast::kMaxChunkBytes)
    return fail("a chunk takes from 1 byte to 1 GiB");
  // All collectives have the same rules for their hosts, size, start and priority.
  if (auto valid = validate(scenario.topology, Permutation{static_cast<const Collective&>(broadcast)});
      !valid)
    return valid;
  if (scenario.verify_payload && broadcast.bytes * hosts_or_all(scenario.topology, broadcast.hosts).size() >
                                     kMaxVerifiedBroadcastBytes) {
    return fail("with verify_payload, all hosts together may hold 1 GiB");
  }
  return {};
}

CustomTraffic broadcast_traffic(const Broadcast& broadcast) {
  return {[broadcast] { return std::make_unique<BroadcastRun>(broadcast); }};
}

}  // namespace verbena::sim
