#include "sim/workloads/footprint.hpp"
#include <algorithm>
#include <map>
#include "sim/fabric/port.hpp"
#include "sim/model/generators.hpp"
#include "sim/model/schedule.hpp"

namespace verbena::sim {
namespace {

// Measured, with what the allocator and the outputs add.
constexpr uint64_t kProgramBytes = 10 << 20;
constexpr uint64_t kHostBytes = 6000;
constexpr uint64_t kFlowBytes = 110;
constexpr uint64_t kConnectionBytes = 3400;

class TrafficFootprint {
 public:
  explicit TrafficFootprint(const Scenario& scenario) : scenario_(scenario) {}

  Footprint operator()(const FlowList& list) const {
    std::map<Duration, uint64_t> starting;
    std::vector<bool> sends(scenario_.topology.nodes.size());
    uint64_t most = 0;
    uint64_t largest = 0;
    for (const Flow& flow : list.flows) {
      most = std::max(most, ++starting[flow.start]);
      largest = std::max(largest, flow.bytes);
      sends[flow.source] = true;
    }
    return {list.flows.size(), open_at_once(most, std::ranges::count(sends, true), largest)};
  }
  Footprint operator()(const Poisson& traffic) const {
    const double seconds = std::chrono::duration<double>(traffic.duration.value_or(kMaxTime)).count();
    const double expected = flows_per_second(scenario_.topology, traffic) * seconds;
    return {
        static_cast<uint64_t>(std::min(expected, static_cast<double>(traffic.count.value_or(kMaxFlows))))};
  }
  Footprint operator()(const Incast& traffic) const {
    return {count(traffic.sources), count(traffic.sources)};
  }
  Footprint operator()(const Permutation& traffic) const {
    return {count(traffic.hosts), count(traffic.hosts)};
  }
  Footprint operator()(const AllToAll& traffic) const {
    const uint64_t hosts = count(traffic.hosts);
    return {hosts * (hosts - 1), open_at_once(hosts * (hosts - 1), hosts, traffic.bytes)};
  }
  Footprint operator()(const Job& job) const { return {0, job.schedule->extent().connections}; }
  Footprint operator()(const ClosedLoop& traffic) const {
    return {0, traffic.clients != 0 ? traffic.clients : count(traffic.client_hosts)};
  }
  Footprint operator()(const CustomTraffic& /*traffic*/) const { return {}; }

 private:
  uint64_t count(const std::vector<NodeId>& hosts) const {
    return hosts_or_all(scenario_.topology, hosts).size();
  }

  /// Of flows that start together. Those of one packet are open only for a round trip each.
  uint64_t open_at_once(uint64_t flows, uint64_t sources, uint64_t bytes) const {
    constexpr uint64_t kPacketsInARoundTrip = 300;
    const bool brief = bytes <= scenario_.transport.mtu && scenario_.traffic.size() == 1;
    return brief ? std::min(flows, sources * kPacketsInARoundTrip) : flows;
  }

  const Scenario& scenario_;
};

}  // namespace

Footprint estimate_footprint(const Scenario& scenario) {
  Footprint total;
  for (const Traffic& traffic : scenario.traffic) {
    const Footprint part = std::visit(TrafficFootprint(scenario), traffic);
    total.flows += part.flows;
    // Entries may run one after another.
    total.connections = std::max(total.connections, part.connections);
  }
  total.bytes = kProgramBytes + scenario.topology.hosts().size() * kHostBytes +
                2 * scenario.topology.links.size() * sizeof(Port) + total.flows * kFlowBytes +
                total.connections * kConnectionBytes;
  return total;
}

}  // namespace verbena::sim
