#include "sim/report/summary.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/units.hpp"
#include "sim/report/report.hpp"

namespace verbena::sim {
namespace {

double in_microseconds(Duration duration) { return static_cast<double>(duration.count()) / 1000; }

void add_distribution(std::vector<Metric>& metrics, std::string_view name, std::string_view unit,
                      std::span<const Measure> measures) {
  const Distribution distribution(measures);
  const std::pair<const char*, Measure> figures[] = {{"mean", distribution.mean()},
                                                     {"p50", distribution.percentile(0.5)},
                                                     {"p95", distribution.percentile(0.95)},
                                                     {"p99", distribution.percentile(0.99)},
                                                     {"max", distribution.percentile(1)}};
  for (const auto& [which, figure] : figures)
    metrics.push_back({fmt::format("{}_{}{}", name, which, unit), figure.value, figure.lower_bound});
}

/// From the first start to the last completion, or to the end of the run while any flow goes on.
double goodput_gbps(const std::vector<const FlowResult*>& flows, Duration end_time) {
  double bits = 0;
  Duration first = Duration::max();
  Duration last{0};
  for (const FlowResult* one : flows) {
    const bool finished = one->outcome == Outcome::kFinished;
    bits += 8 * static_cast<double>(finished ? one->flow.bytes : one->bytes_delivered);
    first = std::min(first, one->flow.start);
    last = std::max(last, finished ? one->flow.start + one->completion_time : end_time);
  }
  return bits / static_cast<double>(std::max(last - first, Duration(1)).count());
}

void add_flow_metrics(std::vector<Metric>& metrics, const Results& results) {
  const auto add_count = [&](const char* name, auto count) {
    metrics.push_back({name, static_cast<double>(count)});
  };
  const MeasuredFlows measured(results);
  add_count("flows", results.flows.size());
  add_count("flows_unfinished", results.flows.size() - std::ranges::count(results.flows, Outcome::kFinished,
                                                                          &FlowResult::outcome));
  add_count("flows_failed", std::ranges::count_if(results.flows, has_failed));
  if (measured.in_warm_up > 0) add_count("flows_in_warm_up", measured.in_warm_up);
  if (measured.flows.empty()) return;
  add_distribution(metrics, "fct", "_us", measured.times_us);
  add_distribution(metrics, "slowdown", "", measured.slowdowns);
  // A flow that gives up early would raise it.
  if (std::ranges::none_of(measured.flows, [](const FlowResult* flow) { return has_failed(*flow); })) {
    metrics.push_back({"flow_goodput_gbps", goodput_gbps(measured.flows, results.end_time)});
  }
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

Measure measure_in(std::span<const Metric> metrics, std::string_view name) {
  const auto found = std::ranges::find(metrics, name, &Metric::name);
  return found == metrics.end() ? Measure{NAN} : Measure{found->value, found->lower_bound};
}

bool has_failures(std::span<const Metric> summary) {
  return std::ranges::any_of(summary, [](const Metric& metric) {
    return (metric.name == "deadlocked" || metric.name.find("_failed") != std::string::npos) &&
           metric.value > 0;
  });
}

std::vector<Metric> summarize(const Results& results) {
  std::vector<Metric> metrics = results.metrics;
  if (!results.flows.empty()) add_flow_metrics(metrics, results);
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
  if (results.partial) {
    warnings.insert(warnings.begin(), fmt::format("These results are partial: the run was interrupted at {}.",
                                                  format_duration(results.end_time)));
  }
  if (const MeasuredFlows measured(results); measured.in_warm_up > 0 && measured.flows.empty()) {
    warnings.emplace_back("Every flow started within the warm-up, so none was measured.");
  }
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
  const auto marked = [&](const std::string& name) -> std::string {
    const auto [number, lower_bound] = measure_in(metrics, name);
    if (std::isinf(number)) return "endless";
    const std::string shown = name.ends_with("_us") ? format_duration(Duration(std::llround(number * 1000)))
                                                    : fmt::format("{:.2f}", number);
    return lower_bound ? "at least " + shown : shown;
  };
  const auto distribution = [&](const std::string& name, const std::string& unit) {
    return fmt::format("mean {}, median {}, 99th percentile {}", marked(name + "_mean" + unit),
                       marked(name + "_p50" + unit), marked(name + "_p99" + unit));
  };
  std::string text;
  const auto line = [&](std::string_view label, const std::string& rest) {
    text += fmt::format("  {:<21} {}\n", label, rest);
  };
  line("simulated until", format_duration(results.end_time) + (results.partial ? " (partial)" : ""));
  if (!results.flows.empty()) {
    line("flows", fmt::format("{:.0f} of {} finished", value("flows") - value("flows_unfinished"),
                              results.flows.size()));
  }
  if (value("flows_in_warm_up") > 0)
    line("warm-up", fmt::format("leaves out {:.0f} flows", value("flows_in_warm_up")));
  if (!std::isnan(value("fct_mean_us"))) {
    line("completion time", distribution("fct", "_us"));
    line("slowdown", distribution("slowdown", ""));
  }
  line("packets",
       fmt::format("{} sent, {} lost, {} resent, {} marked", results.packets.sent,
                   packets_lost(results.packets), results.engine.packets_resent, results.packets.marked));
  line("switches", fmt::format("longest queue {}, {} PFC pauses", format_size(peak_queue_bytes(results)),
                               results.packets.pauses));
  for (const Metric& metric : results.metrics)
    line(metric.name, show(cell_of(metric.value, metric.lower_bound)));
  return text;
}

}  // namespace verbena::sim
