#include "sim/report/hpcc_files.hpp"

#include <algorithm>

namespace verbena::sim {
namespace {

/// ns-3 keeps interface 0 for loopback.
uint32_t interface_of(uint32_t port) { return port + 1; }

std::string completion_lines(const Results& results) {
  std::vector<const FlowResult*> finished;
  for (const FlowResult& flow : results.flows) {
    if (flow.outcome == Outcome::kFinished) finished.push_back(&flow);
  }
  std::ranges::stable_sort(finished, {},
                           [](const auto* one) { return one->flow.start + one->completion_time; });
  std::string lines;
  for (const FlowResult* one : finished) {
    const Flow& flow = one->flow;
    lines += fmt::format("{:08x} {:08x} {} {} {} {} {} {}\n", ipv4_of(flow.source), ipv4_of(flow.destination),
                         one->source_port, flow.destination_port, flow.bytes, flow.start.count(),
                         one->completion_time.count(), one->standalone_time.count());
  }
  return lines;
}

std::string pause_lines(const Topology& topology, const Results& results) {
  std::string lines;
  for (const PauseEvent& event : results.pauses) {
    lines += fmt::format("{} {} {:d} {} {:d}\n", event.time.count(), event.node,
                         !topology.is_host(event.node), interface_of(event.port), event.pause);
  }
  return lines;
}

std::string queue_lines(const Results& results) {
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

}  // namespace

std::string hpcc_file(HpccOutput::Kind kind, const Topology& topology, const Results& results) {
  if (kind == HpccOutput::Kind::kCompletions) return completion_lines(results);
  return kind == HpccOutput::Kind::kPauses ? pause_lines(topology, results) : queue_lines(results);
}

}  // namespace verbena::sim
