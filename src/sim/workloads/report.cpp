// Gathers the results at the end of a run.

#include <algorithm>
#include <map>

#include "core/base/units.hpp"
#include "sim/workloads/simulation.hpp"

namespace verbena::sim {
namespace {

std::string deadlock_warning(const Deadlock& deadlock) {
  std::string cycle;
  for (const NodeId node : deadlock.switches) cycle += fmt::format("{} -> ", node);
  return fmt::format(
      "PFC deadlock at {} in priority {}: the switches {}{} each wait for the next to resume them.",
      format_duration(deadlock.time), deadlock.priority, cycle, deadlock.switches.front());
}

void number_repeated_names(std::vector<Metric>& metrics) {
  std::map<std::string, int> seen;
  for (Metric& metric : metrics) {
    if (const int count = ++seen[metric.name]; count > 1) metric.name += fmt::format("_{}", count);
  }
}

}  // namespace

void Simulation::report_traces() {
  for (const auto& host : hosts_) {
    if (host) host->tracer().catch_up(to_picoseconds(results_.end_time));
  }
  results_.flow_trace = std::move(host_context_.flow_trace);
  std::ranges::sort(results_.flow_trace, {},
                    [](const FlowSample& one) { return std::pair(one.time, one.flow); });
  if (std::max(results_.flow_trace.size(), results_.port_trace.size()) < kMaxTraceSamples) return;
  results_.warnings.push_back(
      fmt::format("A trace ends early, at the limit of {} samples. Trace less, or give it a longer interval.",
                  kMaxTraceSamples));
}

void Simulation::report() {
  look_for_deadlock();
  if (results_.deadlock) results_.warnings.push_back(deadlock_warning(*results_.deadlock));
  // The last sample includes what happened in the run's last nanosecond.
  if (timeline_.started()) timeline_.record(Time(results_.end_time) + Duration(reached_stop_time_ ? 0 : 1));
  results_.samples = timeline_.take();
  network_.report(results_);
  report_traces();

  uint64_t hits = 0;
  uint64_t misses = 0;
  bool any_cache = false;
  for (const auto& host : hosts_) {
    if (!host) continue;
    sum_counters(results_.engine, host->counters());
    if (const ContextCache* cache = host->context_cache()) {
      any_cache = true;
      hits += cache->hits();
      misses += cache->misses();
    }
  }
  if (any_cache) {
    results_.metrics.push_back({"context_hits", static_cast<double>(hits)});
    results_.metrics.push_back({"context_misses", static_cast<double>(misses)});
  }

  for (const auto& workload : workloads_) workload->report(results_);
  number_repeated_names(results_.metrics);
  results_.warm_ups.assign(scenario_.traffic.size(), scenario_.warm_up);
  for (const auto& [traffic, time] : scenario_.warm_up_overrides) results_.warm_ups.at(traffic) = time;
}

}  // namespace verbena::sim
