#include "sim/report/summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/base/units.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {
namespace {

double in_microseconds(Duration duration) { return static_cast<double>(duration.count()) / 1000; }

void add_distribution(std::vector<Metric>& metrics, std::string_view name, std::string_view unit,
                      std::vector<double> values) {
  std::ranges::sort(values);
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  metrics.push_back({fmt::format("{}_mean{}", name, unit), mean});
  for (const int percent : {50, 95, 99}) {
    metrics.push_back({fmt::format("{}_p{}{}", name, percent, unit), percentile(values, percent / 100.0)});
  }
  metrics.push_back({fmt::format("{}_max{}", name, unit), values.back()});
}

bool has_failed(const FlowResult& flow) {
  return flow.outcome != Outcome::kFinished && flow.outcome != Outcome::kNotStarted &&
         flow.outcome != Outcome::kStopped;
}

void add_flow_metrics(std::vector<Metric>& metrics, const std::vector<FlowResult>& flows) {
  std::vector<double> times;
  std::vector<double> slowdowns;
  double bits = 0;
  Duration first = Duration::max();
  Duration last{0};
  for (const FlowResult& flow : flows) {
    if (flow.outcome != Outcome::kFinished) continue;
    times.push_back(in_microseconds(flow.completion_time));
    slowdowns.push_back(slowdown(flow));
    bits += 8 * static_cast<double>(flow.flow.bytes);
    first = std::min(first, flow.flow.start);
    last = std::max(last, flow.flow.start + flow.completion_time);
  }
  metrics.push_back({"flows", static_cast<double>(flows.size())});
  metrics.push_back({"flows_unfinished", static_cast<double>(flows.size() - times.size())});
  metrics.push_back({"flows_failed", static_cast<double>(std::ranges::count_if(flows, has_failed))});
  if (times.empty()) return;
  add_distribution(metrics, "fct", "_us", std::move(times));
  add_distribution(metrics, "slowdown", "", std::move(slowdowns));
  metrics.push_back(
      {"flow_goodput_gbps", bits / static_cast<double>(std::max(last - first, Duration(1)).count())});
}

uint64_t peak_queue_bytes(const Results& results) {
  uint64_t peak = 0;
  for (const PortResult& port : results.ports) peak = std::max(peak, port.peak_queue_bytes);
  return peak;
}

uint64_t packets_lost(const PacketTotals& packets) {
  return packets.lost_on_links + packets.lost_to_failures + packets.dropped_buffer_full +
         packets.dropped_no_route;
}

}  // namespace

double slowdown(const FlowResult& flow) {
  if (flow.standalone_time == Duration(0)) return 1;
  return static_cast<double>(flow.completion_time.count()) /
         static_cast<double>(flow.standalone_time.count());
}

double percentile(std::span<const double> sorted, double share) {
  const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(sorted.size()) - 1e-9));
  return sorted[std::clamp<size_t>(rank, 1, sorted.size()) - 1];
}

double value_in(std::span<const Metric> metrics, std::string_view name) {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  return found == metrics.end() ? NAN : found->value;
}

bool has_failures(std::span<const Metric> summary) {
  return value_in(summary, "flows_failed") > 0 || value_in(summary, "programs_failed") > 0 ||
         value_in(summary, "deadlocked") > 0;
}

std::vector<Metric> summarize(const Results& results) {
  std::vector<Metric> metrics = results.metrics;
  if (!results.flows.empty()) add_flow_metrics(metrics, results.flows);
  const std::pair<const char*, uint64_t> totals[] = {{"packets_sent", results.packets.sent},
                                                     {"packets_lost", packets_lost(results.packets)},
                                                     {"packets_resent", results.engine.packets_resent},
                                                     {"packets_marked", results.packets.marked},
                                                     {"timeouts", results.engine.timeouts},
                                                     {"pauses", results.packets.pauses},
                                                     {"peak_queue_bytes", peak_queue_bytes(results)},
                                                     {"deadlocked", results.deadlock ? 1 : 0}};
  for (const auto& [name, value] : totals) metrics.push_back({name, static_cast<double>(value)});
  metrics.push_back({"end_time_us", in_microseconds(results.end_time)});
  return metrics;
}

std::vector<std::string> run_warnings(const Results& results) {
  std::map<Outcome, std::vector<const Flow*>> unfinished;
  for (const FlowResult& flow : results.flows) {
    if (flow.outcome != Outcome::kFinished) unfinished[flow.outcome].push_back(&flow.flow);
  }
  std::vector<std::string> warnings = results.warnings;
  for (const auto& [outcome, flows] : unfinished) {
    warnings.push_back(fmt::format(
        "{} of {} flows did not finish: each {} (the first goes from host {} to {}).", flows.size(),
        results.flows.size(), describe(outcome), flows.front()->source, flows.front()->destination));
  }
  return warnings;
}

std::string summary_text(const Results& results) {
  const std::vector<Metric> metrics = summarize(results);
  const auto value = [&](std::string_view name) { return value_in(metrics, name); };
  const auto time = [&](std::string_view name) {
    return format_duration(Duration(std::llround(value(name) * 1000)));
  };
  std::string text;
  const auto line = [&](std::string_view label, const std::string& rest) {
    text += fmt::format("  {:<21} {}\n", label, rest);
  };
  line("simulated until", format_duration(results.end_time));
  if (!results.flows.empty()) {
    line("flows", fmt::format("{:.0f} of {} finished", value("flows") - value("flows_unfinished"),
                              results.flows.size()));
  }
  if (!std::isnan(value("fct_mean_us"))) {
    line("completion time", fmt::format("mean {}, median {}, 99th percentile {}", time("fct_mean_us"),
                                        time("fct_p50_us"), time("fct_p99_us")));
    line("slowdown", fmt::format("mean {:.2f}, median {:.2f}, 99th percentile {:.2f}", value("slowdown_mean"),
                                 value("slowdown_p50"), value("slowdown_p99")));
  }
  line("packets",
       fmt::format("{} sent, {} lost, {} resent, {} marked", results.packets.sent,
                   packets_lost(results.packets), results.engine.packets_resent, results.packets.marked));
  line("switches", fmt::format("longest queue {}, {} PFC pauses", format_size(peak_queue_bytes(results)),
                               results.packets.pauses));
  for (const Metric& metric : results.metrics) line(metric.name, show(metric.value));
  return text;
}

}  // namespace verbena::sim
