#include "sim/model/traffic.hpp"

#include <algorithm>

#include "sim/model/checks.hpp"
#include "sim/model/generators.hpp"
#include "sim/model/schedule.hpp"

namespace verbena::sim {
namespace {

class TrafficChecks : public Checks {
 public:
  explicit TrafficChecks(const Topology& topology) : topology_(topology) {}

  void operator()(const Flow& flow) {
    add(check_host(topology_, flow.source));
    add(check_host(topology_, flow.destination));
    if (flow.source == flow.destination) add(fail("a flow goes from host {} to itself", flow.source));
    range("a flow's bytes", flow.bytes, 0, kMaxFlowBytes);
    common(flow);
  }

  void operator()(const FlowList& list) {
    count(static_cast<double>(list.flows.size()));
    for (size_t index = 0; index < list.flows.size() && result(); ++index) {
      if (auto valid = check_flow(topology_, list.flows[index]); !valid) {
        add(fail("flow {}: {}", index + 1, valid.error().message));
      }
    }
  }

  void operator()(const Poisson& traffic) {
    common(traffic);
    hosts(traffic.sources, 1);
    hosts(traffic.destinations, traffic.destinations.empty() ? 2 : 1);
    add(check_sizes(traffic.sizes));
    range("the load", traffic.load, 1e-6, 100);
    require(traffic.duration || traffic.count, "Poisson traffic needs a duration or a count of flows");
    range("the duration", traffic.duration.value_or(kMaxTime), {}, kMaxTime);
    if (!result()) return;
    const double rate = flows_per_second(topology_, traffic);
    require(rate > 0, "no source has a link and a destination other than itself");
    const double expected = rate * std::chrono::duration<double>(traffic.duration.value_or(kMaxTime)).count();
    count(std::min(expected, static_cast<double>(traffic.count.value_or(UINT64_MAX))));
  }

  void operator()(const Incast& traffic) {
    common(traffic);
    add(check_host(topology_, traffic.destination));
    const auto sources = static_cast<int64_t>(hosts(traffic.sources, 1, traffic.destination));
    range("the bytes", traffic.bytes, 1, kMaxFlowBytes);
    range("the stagger", traffic.stagger, {}, kMaxTime / std::max<int64_t>(sources, 1));
  }

  void operator()(const Permutation& traffic) { collective(traffic); }
  void operator()(const AllToAll& traffic) { count(collective(traffic)); }

  void operator()(const Job& job) {
    common(job);
    if (!job.schedule) return add(fail("it has no schedule"));
    const Schedule::Extent& extent = job.schedule->extent();
    hosts(job.hosts, extent.ranks);
    range("the number of its messages", extent.messages, 0,
          job.always_lists_flows ? kMaxFlows : kMaxJobMessages);
    range("the number of its connections", extent.connections, 0, kMaxJobConnections);
    range("a message's bytes", extent.largest_message, 0, kMaxFlowBytes);
  }

  void operator()(const ClosedLoop& traffic) {
    common(traffic);
    add(check_host(topology_, traffic.server));
    hosts(traffic.client_hosts, 1, traffic.server);
    range("the number of clients", traffic.clients, 0, 1'000'000);
    range("the requests outstanding", traffic.outstanding, 1, 4096);
    range("a request's bytes", traffic.request_bytes, 0, 1 << 30);
    range("a reply's bytes", traffic.reply_bytes, 0, 1 << 30);
    range("the warm-up", traffic.warm_up, {}, kMaxTime);
    range("the duration", traffic.duration, Duration(1), kMaxTime);
  }

  void operator()(const CustomTraffic& traffic) { require(traffic.make != nullptr, "it has no workload"); }

 private:
  template <typename Pattern>
  void common(const Pattern& pattern) {
    range("the start", pattern.start, {}, kMaxTime);
    range<uint32_t>("the priority", pattern.priority, 0, kPriorities - 1);
  }

  void count(double flows) {
    if (flows > kMaxFlows) add(fail("it has {:.0f} flows; the limit is {}", flows, kMaxFlows));
  }

  /// Returns how many the list stands for.
  size_t hosts(const std::vector<NodeId>& given, size_t least, std::optional<NodeId> except = std::nullopt) {
    std::vector<NodeId> list = hosts_or_all(topology_, given, except);
    for (const NodeId host : list) {
      add(check_host(topology_, host));
      if (host == except) add(fail("host {} would send to itself", host));
    }
    std::sort(list.begin(), list.end());
    if (const auto twice = std::adjacent_find(list.begin(), list.end()); twice != list.end()) {
      add(fail("host {} is listed twice", *twice));
    }
    if (list.size() < least) add(fail("it has too few hosts: {}, and needs {}", list.size(), least));
    return list.size();
  }

  /// Returns the number of ordered pairs.
  double collective(const Collective& traffic) {
    common(traffic);
    const auto size = static_cast<double>(hosts(traffic.hosts, 2));
    range("the bytes", traffic.bytes, 1, kMaxFlowBytes);
    return size * (size - 1);
  }

  const Topology& topology_;
};

}  // namespace

Result<> check_flow(const Topology& topology, const Flow& flow) {
  TrafficChecks checks(topology);
  checks(flow);
  return checks.result();
}

Result<> check_sizes(const std::vector<SizePoint>& sizes) {
  if (sizes.empty()) return fail("the size distribution has no points");
  SizePoint before;
  for (const SizePoint& point : sizes) {
    if (point.bytes > kMaxFlowBytes)
      return fail("the size {} is over the limit of {}", point.bytes, kMaxFlowBytes);
    if (point.bytes < before.bytes || !(point.share >= before.share)) {
      return fail("a size distribution must not fall, but {} B at {} follows {} B at {}", point.bytes,
                  point.share, before.bytes, before.share);
    }
    before = point;
  }
  if (std::abs(before.share - 1) > 1e-9)
    return fail("a size distribution must end at a share of 1, not {}", before.share);
  return {};
}

Result<> validate(const Topology& topology, const Traffic& traffic) {
  TrafficChecks checks(topology);
  std::visit(checks, traffic);
  return checks.result();
}

}  // namespace verbena::sim
