#include "sim/fabric/best_paths.hpp"
#include <algorithm>

namespace verbena::sim {
namespace {

constexpr size_t kMaxKeptChoices = 50'000;

/// The start of a path, with the times of one full packet on it.
struct PathStart {
  std::vector<PortId> ports;
  double latency = 0;
  double pace = 0;  ///< On its slowest link.
};

/// Keeps those that are fastest for a flow of 1, 4, 16... packets.
void keep_fastest(std::vector<PathStart>& starts) {
  std::vector<PathStart> kept;
  for (uint64_t packets = 1; packets <= uint64_t{1} << 32 && starts.size() > 1; packets *= 4) {
    const PathStart& best = *std::ranges::min_element(starts, {}, [packets](const PathStart& start) {
      return start.latency + static_cast<double>(packets - 1) * start.pace;
    });
    if (kept.empty() || kept.back().ports != best.ports) kept.push_back(best);
  }
  if (!kept.empty()) starts = std::move(kept);
}

}  // namespace

HostLinks links_of(NodeId host, const Routes& routes, std::span<const Port> ports) {
  HostLinks links;
  for (const PortId id : routes.ports_of(host))
    links.emplace_back(ports[id].peer, ports[id].rate, ports[id].delay);
  return links;
}

BestPaths::BestPaths(const Scenario& scenario, std::span<const Port> ports, Routes& routes)
    : ports_(ports), routes_(routes), mtu_(scenario.transport.mtu), kind_of_(scenario.topology.nodes.size()) {
  if (!scenario.failures.empty()) spare_routes_.emplace(scenario, ports);
  const Port* first = nullptr;
  for (const Port& port : ports) {
    if (port.faces_host || scenario.topology.is_host(port.node)) continue;
    if (first == nullptr) first = &port;
    trunks_alike_ &= port.rate == first->rate && port.delay == first->delay;
  }
}

bool BestPaths::all_alike(NodeId source, NodeId destination) {
  return trunks_alike_ && !spare_routes_ && routes_.next_hops(source, destination).size() == 1 &&
         routes_.next_hops(destination, source).size() == 1;
}

uint32_t BestPaths::kind_of(NodeId host) {
  if (kind_of_[host] == 0) {
    kind_of_[host] = kinds_.try_emplace(links_of(host, routes_, ports_), kinds_.size() + 1).first->second;
  }
  return kind_of_[host];
}

const BestPaths::Choice& BestPaths::between(NodeId source, NodeId destination) {
  if (choices_.size() == kMaxKeptChoices) choices_.clear();
  const auto [choice, added] = choices_.try_emplace({kind_of(source), kind_of(destination)});
  if (added) choice->second = search(source, destination);
  return choice->second;
}

BestPaths::Choice BestPaths::search(NodeId source, NodeId destination) {
  Choice choice;
  // All the paths have the same number of links, so they reach the destination in the same round.
  std::map<NodeId, std::vector<PathStart>> reached{{source, {PathStart{}}}};
  while (!reached.empty() && !reached.contains(destination)) {
    std::map<NodeId, std::vector<PathStart>> next;
    double rate = 0;
    for (const auto& [node, starts] : reached) {
      for (const Hop& hop : sound_routes().next_hops(node, destination)) {
        const Port& port = ports_[hop.port];
        const auto bits = static_cast<double>(port.rate.bits_per_second);
        rate = node == source ? std::max(rate, bits) : rate + bits;
        const double time = port.rate.nanoseconds_for(mtu_) * kNanosecond;
        std::vector<PathStart>& others = next[hop.peer];
        for (const PathStart& start : starts) {
          const double latency = start.latency + time + static_cast<double>(port.delay);
          const double pace = std::max(start.pace, time);
          const auto as_good = [&](const PathStart& other) {
            return other.latency <= latency && other.pace <= pace;
          };
          if (std::ranges::any_of(others, as_good)) continue;
          others.push_back({start.ports, latency, pace});
          others.back().ports.push_back(hop.port);
        }
      }
    }
    for (auto& entry : next) keep_fastest(entry.second);
    choice.rates.push_back(rate);
    reached = std::move(next);
  }
  for (PathStart& path : reached[destination]) choice.paths.push_back(std::move(path.ports));
  return choice;
}

}  // namespace verbena::sim
