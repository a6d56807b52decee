#include "sim/report/run_report.hpp"

#include <algorithm>
#include <cmath>

#include "sim/report/flow_charts.hpp"
#include "sim/report/programs.hpp"
#include "sim/report/summary.hpp"
#include "sim/report/trace_charts.hpp"

namespace verbena::sim {
namespace {

std::vector<Chart> flow_charts(const Results& results) {
  const FlowProfile profile = profile_flows(results);
  const FlowProfile* const alone[] = {&profile};
  Chart by_size{"slowdown", "Slowdown by flow size", kFlowSizeAxis, {"Slowdown (times the ideal)"}};
  add_slowdown_by_size(by_size, "median", alone, &SizeGroup::median);
  add_slowdown_by_size(by_size, "95th percentile", alone, &SizeGroup::p95);
  add_slowdown_by_size(by_size, "99th percentile", alone, &SizeGroup::p99);
  Chart slowdowns = slowdown_cdf_chart();
  Chart times = completion_time_cdf_chart();
  add_cdf(slowdowns, "all flows", alone, &FlowProfile::slowdowns);
  add_cdf(times, "all flows", alone, &FlowProfile::times_us);
  return {by_size, slowdowns, times};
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
                .charts = flow_charts(results),
                .origins = {{input.file.name, input.file.contents, assignments(input.settings)}}};
  std::ranges::copy(input.warnings, std::back_inserter(report.warnings));
  add_time_charts(results, report);
  finish_charts(report.charts);
  Table summary{"Summary", {"Metric", "Value"}};
  for (const Metric& metric : summarize(results))
    summary.rows.push_back({metric.name, cell_of(metric.value, metric.lower_bound)});
  report.tables = {summary, longest_queues(results.ports)};
  add_programs(report, results);
  return report;
}

}  // namespace verbena::sim
