#include "sim/model/generators.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sim/model/scenario.hpp"
#include "sim/model/usable_rates.hpp"

namespace verbena::sim {
namespace {

uint64_t draw_size(const std::vector<SizePoint>& sizes, Random& random) {
  const double share = random.fraction();
  const auto above = std::find_if(sizes.begin(), sizes.end() - 1,
                                  [&](const SizePoint& point) { return point.share > share; });
  if (above == sizes.begin()) return std::max<uint64_t>(above->bytes, 1);
  const SizePoint& below = above[-1];
  const double part = (share - below.share) / (above->share - below.share);
  return std::max<uint64_t>(
      below.bytes + std::llround(part * static_cast<double>(above->bytes - below.bytes)), 1);
}

/// The rates of the sources, added up along their list.
std::vector<double> cumulative_rates(const Topology& topology, const std::vector<NodeId>& sources,
                                     const Poisson& traffic) {
  std::vector<double> rates = usable_rates(topology, sources, hosts_or_all(topology, traffic.destinations));
  std::partial_sum(rates.begin(), rates.end(), rates.begin());
  return rates;
}

/// A host whose only possible destination is itself sends nothing.
std::vector<NodeId> poisson_sources(const Topology& topology, const Poisson& traffic) {
  std::vector<NodeId> sources = hosts_or_all(topology, traffic.sources);
  if (traffic.destinations.size() == 1) std::erase(sources, traffic.destinations[0]);
  return sources;
}

double mean_size(const std::vector<SizePoint>& sizes) {
  double mean = 0;
  SizePoint below{sizes.front().bytes, 0};
  for (const SizePoint& point : sizes) {
    mean += (point.share - below.share) * static_cast<double>(point.bytes + below.bytes) / 2;
    below = point;
  }
  return std::max(mean, 1.0);
}

}  // namespace

double flows_per_second(const Topology& topology, const Poisson& traffic) {
  const std::vector<double> rates = cumulative_rates(topology, poisson_sources(topology, traffic), traffic);
  return rates.empty() ? 0 : traffic.load * rates.back() / 8 / mean_size(traffic.sizes);
}

std::vector<Flow> make_flows(const Topology& topology, const Poisson& traffic, Random random) {
  const std::vector<NodeId> sources = poisson_sources(topology, traffic);
  const std::vector<NodeId> destinations = hosts_or_all(topology, traffic.destinations);
  const std::vector<double> rates = cumulative_rates(topology, sources, traffic);
  const double mean_gap = 1e9 / flows_per_second(topology, traffic);
  const auto end = static_cast<double>(traffic.duration.value_or(kMaxTime).count());

  std::vector<Flow> flows;
  for (double elapsed = 0; flows.size() < traffic.count.value_or(kMaxFlows);) {
    elapsed -= mean_gap * std::log1p(-random.fraction());
    if (elapsed >= end) break;
    const auto chosen = std::upper_bound(rates.begin(), rates.end() - 1, random.fraction() * rates.back());
    const NodeId source = sources[chosen - rates.begin()];
    NodeId destination = source;
    while (destination == source) destination = destinations[random.below(destinations.size())];
    flows.push_back({source, destination, draw_size(traffic.sizes, random),
                     traffic.start + Duration(static_cast<int64_t>(elapsed)), traffic.priority});
  }
  return flows;
}

std::vector<Flow> make_flows(const Topology& topology, const Incast& traffic, Random /*random*/) {
  std::vector<Flow> flows;
  Duration start = traffic.start;
  for (const NodeId source : hosts_or_all(topology, traffic.sources, traffic.destination)) {
    flows.push_back({source, traffic.destination, traffic.bytes, start, traffic.priority});
    start += traffic.stagger;
  }
  return flows;
}

std::vector<Flow> make_flows(const Topology& topology, const Permutation& traffic, Random random) {
  const std::vector<NodeId> hosts = hosts_or_all(topology, traffic.hosts);
  std::vector<NodeId> partners = hosts;
  // Sattolo's shuffle gives one cycle, so no host is its own partner.
  for (size_t index = partners.size() - 1; index > 0; --index)
    std::swap(partners[index], partners[random.below(index)]);
  std::vector<Flow> flows;
  for (size_t index = 0; index < hosts.size(); ++index) {
    flows.push_back({hosts[index], partners[index], traffic.bytes, traffic.start, traffic.priority});
  }
  return flows;
}

std::vector<Flow> make_flows(const Topology& topology, const AllToAll& traffic, Random /*random*/) {
  const std::vector<NodeId> hosts = hosts_or_all(topology, traffic.hosts);
  std::vector<Flow> flows;
  for (size_t shift = 1; shift < hosts.size(); ++shift) {
    for (size_t index = 0; index < hosts.size(); ++index) {
      flows.push_back({hosts[index], hosts[(index + shift) % hosts.size()], traffic.bytes, traffic.start,
                       traffic.priority});
    }
  }
  return flows;
}

}  // namespace verbena::sim
