#include "sim/report/fork_files.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "sim/input/ns3/tables.hpp"
#include "sim/report/flow_statistics.hpp"

namespace verbena::sim {
namespace {

/// ns-3 keeps interface 0 for loopback.
uint32_t interface_of(uint32_t port) { return port + 1; }
double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
Duration end_of(const FlowResult* one) { return one->flow.start + one->completion_time; }

std::vector<const FlowResult*> in_order_of_completion(const Results& results) {
  std::vector<const FlowResult*> finished;
  for (const FlowResult& flow : results.flows) {
    if (flow.outcome == Outcome::kFinished) finished.push_back(&flow);
  }
  std::ranges::stable_sort(finished, {}, end_of);
  return finished;
}

template <bool kByNode>
std::string completion_lines(const Scenario&, const Results& results) {
  const auto host = [](NodeId node) {
    return kByNode ? std::to_string(node) : fmt::format("{:08x}", ipv4_of(node));
  };
  std::string lines;
  for (const FlowResult* one : in_order_of_completion(results)) {
    const Flow& flow = one->flow;
    lines += fmt::format("{} {} {} {} {} {} {} {}\n", host(flow.source), host(flow.destination),
                         one->source_port, flow.destination_port, flow.bytes, flow.start.count(),
                         one->completion_time.count(), one->standalone_time.count());
  }
  return lines;
}

/// The base round trip as the forks define it: each link of a shortest path twice, and a packet's payload
/// once.
class BaseRoundTrips {
 public:
  explicit BaseRoundTrips(const Scenario& scenario)
      : topology_(scenario.topology), hops_(topology_.nodes.size()) {
    for (const auto& [a, b, link] : topology_.links) {
      const Duration time =
          2 * link.delay + Duration(scenario.transport.mtu * 8'000'000'000 / link.rate.bits_per_second);
      hops_[a].emplace_back(b, time);
      hops_[b].emplace_back(a, time);
    }
  }

  Duration between(NodeId source, NodeId destination) {
    std::vector<Duration>& times = from_[source];
    if (!times.empty()) return times[destination];
    times.assign(hops_.size(), Duration::max());
    times[source] = Duration(0);
    for (std::deque<NodeId> queue{source}; !queue.empty(); queue.pop_front()) {
      for (const auto& [peer, time] : hops_[queue.front()]) {
        if (times[peer] != Duration::max()) continue;
        times[peer] = times[queue.front()] + time;
        if (!topology_.is_host(peer)) queue.push_back(peer);
      }
    }
    return times[destination];
  }

 private:
  const Topology& topology_;
  std::vector<std::vector<std::pair<NodeId, Duration>>> hops_;
  std::map<NodeId, std::vector<Duration>> from_;
};

/// Its times are nanoseconds, whatever the heading says.
std::string completion_table(const Scenario& scenario, const Results& results) {
  BaseRoundTrips round_trips(scenario);
  std::string lines = "timestamp flowsize fctus basefctus slowdown baserttus priority incastflow\n";
  for (const FlowResult* one : in_order_of_completion(results)) {
    const Flow& flow = one->flow;
    lines += fmt::format("{} {} {} {} {:.6g} {} {} 0\n", in_seconds(end_of(one)), flow.bytes,
                         one->completion_time.count(), one->standalone_time.count(), slowdown(*one),
                         round_trips.between(flow.source, flow.destination).count(), flow.priority);
  }
  return lines;
}

template <bool kAsTable>
std::string pause_lines(const Scenario& scenario, const Results& results) {
  std::string lines = kAsTable ? "Time NodeId NodeType IfIndex type\n" : "";
  for (const PauseEvent& event : results.pauses) {
    lines += kAsTable ? fmt::format("{}", in_seconds(event.time)) : std::to_string(event.time.count());
    lines += fmt::format(" {} {:d} {} {:d}\n", event.node, !scenario.topology.is_host(event.node),
                         interface_of(event.port), event.pause);
  }
  return lines;
}

std::string queue_lines(const Scenario&, const Results& results) {
  std::string lines;
  for (const QueueSnapshot& snapshot : results.queue_snapshots) {
    lines += fmt::format("time: {}\n", snapshot.time.count());
    for (const QueueHistogram& port : snapshot.ports) {
      lines += fmt::format("{} {}", port.node, interface_of(port.port));
      for (const uint64_t count : port.counts) lines += fmt::format(" {}", count);
      lines += '\n';
    }
  }
  return lines;
}

std::string uplink_lines(const Scenario& scenario, const Results& results) {
  const std::vector<bool> leaves = find_leaves(scenario.topology);
  std::string lines;
  for (const PortSample& sample : results.port_trace) {
    if (!leaves[sample.node] || scenario.topology.is_host(sample.peer)) continue;
    lines += fmt::format("{},{},{},{}\n", sample.time.count(), sample.node, interface_of(sample.port),
                         sample.bytes_sent);
  }
  return lines;
}

struct FileFormat {
  ForkOutput::Kind kind;
  std::string_view name;
  std::string (*contents)(const Scenario&, const Results&);
};

const FileFormat& format_of(ForkOutput::Kind kind) {
  using enum ForkOutput::Kind;
  static constexpr FileFormat kFormats[] = {{kCompletions, "fct.txt", completion_lines<false>},
                                            {kCompletionsByNode, "fct.txt", completion_lines<true>},
                                            {kCompletionTable, "fct-table.txt", completion_table},
                                            {kPauses, "pfc.txt", pause_lines<false>},
                                            {kPauseTable, "pfc-table.txt", pause_lines<true>},
                                            {kQueues, "qlen.txt", queue_lines},
                                            {kUplinks, "uplink.txt", uplink_lines}};
  return *std::ranges::find(kFormats, kind, &FileFormat::kind);
}

}  // namespace

std::string fork_file(ForkOutput::Kind kind, const Scenario& scenario, const Results& results) {
  return format_of(kind).contents(scenario, results);
}

std::string_view usual_name(ForkOutput::Kind kind) { return format_of(kind).name; }

}  // namespace verbena::sim
