#include "sim/workloads/multicast/broadcast.hpp"

#include "sim/input/traffic_kind.hpp"

namespace verbena::sim {
namespace {

/// The first host, and `members` others at even steps up to the last.
std::vector<NodeId> spread_members(const std::vector<NodeId>& hosts, size_t members) {
  std::vector<NodeId> chosen;
  for (size_t rank = 0; rank <= members; ++rank) chosen.push_back(hosts[rank * (hosts.size() - 1) / members]);
  return chosen;
}

Traffic read_broadcast(Section& entry, const Loader& loader) {
  using enum BroadcastMethod;
  Broadcast traffic{{.hosts = loader.topology().hosts()}};
  entry.require({"size"});
  entry.size("size", traffic.bytes, 1, kMaxFlowBytes);
  entry.choice(
      "method", traffic.method,
      {{"multicast", kMulticast}, {"unicast", kUnicast}, {"binomial", kBinomial}, {"chain", kChain}});
  entry.size("chunk", traffic.chunk_bytes, 1, Broadcast::kMaxChunkBytes);
  entry.read_checked(
      [&] {
        entry.hosts("hosts", traffic.hosts, loader.topology());
        if (size_t members = 0;
            traffic.hosts.size() > 1 && entry.count("members", members, 1, traffic.hosts.size() - 1)) {
          traffic.hosts = spread_members(traffic.hosts, members);
        }
        read_start_and_priority(entry, traffic);
      },
      [&] { return validate_broadcast(loader.scenario(), traffic); });
  return broadcast_traffic(traffic);
}

}  // namespace

std::vector<TrafficKind> broadcast_traffic() { return {{"broadcast", read_broadcast}}; }

}  // namespace verbena::sim
