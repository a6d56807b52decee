#include "sim/report/run_report.hpp"

#include <algorithm>
#include <cmath>

#include "sim/report/programs.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

/// In up to 20 groups of equally many flows, as the HPCC paper plots it. Flows of one size stay together.
Chart slowdown_chart(const Results& results) {
  constexpr size_t kGroups = 20;
  std::vector<std::pair<uint64_t, double>> flows;
  for (const FlowResult& flow : results.flows) {
    if (flow.outcome == Outcome::kFinished) flows.emplace_back(flow.flow.bytes, slowdown(flow));
  }
  std::ranges::sort(flows);
  Chart chart{"slowdown", "Slowdown by flow size", {"Largest flow of the group (bytes)", true}, {"Slowdown"}};
  std::vector<double> group;
  for (size_t index = 0; index < flows.size(); ++index) {
    const auto [bytes, value] = flows[index];
    group.push_back(value);
    const bool last = index + 1 == flows.size();
    if (!last && (group.size() * kGroups < flows.size() || flows[index + 1].first == bytes)) continue;
    std::ranges::sort(group);
    chart.add("median", static_cast<double>(bytes), percentile(group, 0.5));
    chart.add("95th percentile", static_cast<double>(bytes), percentile(group, 0.95));
    chart.add("99th percentile", static_cast<double>(bytes), percentile(group, 0.99));
    chart.y.logarithmic |= group.back() > 30;
    group.clear();
  }
  return chart;
}

std::vector<Chart> timeline_charts(const std::vector<Sample>& samples) {
  const Axis time{"Time since the first packet (ms)"};
  Chart throughput{"throughput", "Throughput", time, {"Gb/s"}};
  Chart queues{"queues", "Switch queues", time, {"Bytes"}};
  Chart pauses{"pauses", "PFC pauses", time, {"Count"}};
  for (const Sample& sample : samples) {
    const Duration elapsed = sample.time - (samples.front().time - samples.front().interval);
    const double at = static_cast<double>(elapsed.count()) / 1e6;
    throughput.add(
        "payload arriving at all hosts", at,
        8 * static_cast<double>(sample.payload_bytes) / static_cast<double>(sample.interval.count()));
    queues.add("longest queue", at, static_cast<double>(sample.peak_queue_bytes));
    queues.add("all queues together", at, static_cast<double>(sample.queued_bytes));
    pauses.add("pauses in the interval", at, static_cast<double>(sample.pauses));
    pauses.add("ports paused", at, sample.paused_ports);
  }
  return {queues, pauses, throughput};
}

Table longest_queues(std::vector<PortResult> ports) {
  constexpr size_t kShown = 10;
  std::ranges::stable_sort(ports, std::greater(), &PortResult::peak_queue_bytes);
  Table table{"The longest queues",
              {"Node", "Toward", "Peak (bytes)", "Packets sent", "Marked", "Dropped", "Paused (us)"}};
  for (const PortResult& port : std::span(ports).first(std::min(kShown, ports.size()))) {
    if (port.peak_queue_bytes == 0) break;
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const uint64_t count : {uint64_t{port.node}, uint64_t{port.peer}, port.peak_queue_bytes,
                                 port.packets_sent, port.packets_marked, port.packets_dropped}) {
      row.emplace_back(static_cast<double>(count));
    }
    row.emplace_back(static_cast<double>(port.paused_time.count()) / 1000);
  }
  return table;
}

}  // namespace

Report run_report(const Input& input, const Results& results) {
  Report report{.title = input.title,
                .notes = {describe(input.scenario) + "."},
                .warnings = run_warnings(results),
                .charts = timeline_charts(results.samples),
                .origins = {{input.file.name, input.file.contents, assignments(input.settings)}}};
  std::ranges::copy(input.warnings, std::back_inserter(report.warnings));
  report.charts.insert(report.charts.begin(), slowdown_chart(results));
  std::erase_if(report.charts, [](const Chart& chart) { return chart.series.empty(); });
  Table summary{"Summary", {"Metric", "Value"}};
  for (const Metric& metric : summarize(results)) summary.rows.push_back({metric.name, metric.value});
  report.tables = {summary, longest_queues(results.ports)};
  add_programs(report, results);
  return report;
}

}  // namespace verbena::sim
