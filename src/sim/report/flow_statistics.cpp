#include "sim/report/flow_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace verbena::sim {
namespace {

double ratio_to_standalone(Duration time, const FlowResult& flow) {
  if (flow.standalone_time == Duration(0)) return 1;
  return static_cast<double>(time.count()) / static_cast<double>(flow.standalone_time.count());
}

std::vector<SizeGroup> group_by_size(const MeasuredFlows& measured) {
  constexpr size_t kGroups = 20;
  const auto bytes = [&](size_t index) { return measured.flows[index]->flow.bytes; };
  std::vector<size_t> order(measured.flows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, bytes);
  std::vector<SizeGroup> groups;
  std::vector<Measure> group;
  for (size_t place = 0; place < order.size(); ++place) {
    group.push_back(measured.slowdowns[order[place]]);
    const bool last = place + 1 == order.size();
    if (!last && (group.size() * kGroups < order.size() || bytes(order[place + 1]) == bytes(order[place])))
      continue;
    const Distribution slowdowns(group);
    groups.push_back({bytes(order[place]), slowdowns.percentile(0.5), slowdowns.percentile(0.95),
                      slowdowns.percentile(0.99)});
    group.clear();
  }
  return groups;
}

/// Each flow of a few. Of many, each per cent, and finer steps in the tail.
std::vector<double> shares_for(size_t flows) {
  constexpr size_t kSteps = 100;
  const size_t steps = std::min(flows, kSteps);
  std::vector<double> shares;
  for (size_t step = 1; step < steps; ++step)
    shares.push_back(static_cast<double>(step) / static_cast<double>(steps));
  if (flows > kSteps) shares.insert(shares.end(), {0.995, 0.999});
  shares.push_back(1);
  return shares;
}

}  // namespace

Distribution::Distribution(std::span<const Measure> measures) {
  for (const Measure& measure : measures) {
    all_.push_back(measure.value);
    if (!measure.lower_bound) exact_.push_back(measure.value);
  }
  std::ranges::sort(all_);
  std::ranges::sort(exact_);
}

Measure Distribution::mean() const {
  const double mean = std::accumulate(all_.begin(), all_.end(), 0.0) / static_cast<double>(all_.size());
  return {mean, std::isfinite(mean) && exact_.size() < all_.size()};
}

Measure Distribution::percentile(double share) const {
  const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(all_.size()) - 1e-9));
  const size_t index = std::clamp<size_t>(rank, 1, all_.size()) - 1;
  // It is exact if it stays the same however long the running flows take.
  const double at_worst = index < exact_.size() ? exact_[index] : INFINITY;
  return {all_[index], at_worst > all_[index]};
}

bool has_failed(const FlowResult& flow) {
  return flow.outcome != Outcome::kFinished && flow.outcome != Outcome::kNotStarted &&
         flow.outcome != Outcome::kStopped;
}

double slowdown(const FlowResult& flow) { return ratio_to_standalone(flow.completion_time, flow); }

MeasuredFlows::MeasuredFlows(const Results& results) {
  for (const FlowResult& flow : results.flows) {
    if (flow.outcome == Outcome::kNotStarted) continue;
    if (flow.traffic < results.warm_ups.size() && flow.flow.start < results.warm_ups[flow.traffic]) {
      ++in_warm_up;
      continue;
    }
    flows.push_back(&flow);
    const bool running = flow.outcome == Outcome::kStopped;
    const Duration time =
        running ? std::max(results.end_time - flow.flow.start, Duration(0)) : flow.completion_time;
    const double ratio = running ? std::max(ratio_to_standalone(time, flow), 1.0) : slowdown(flow);
    times_us.push_back({has_failed(flow) ? INFINITY : static_cast<double>(time.count()) / 1000, running});
    slowdowns.push_back({has_failed(flow) ? INFINITY : ratio, running});
  }
}

FlowProfile profile_flows(const Results& results) {
  const MeasuredFlows measured(results);
  if (measured.flows.empty()) return {};
  FlowProfile profile{.by_size = group_by_size(measured), .shares = shares_for(measured.flows.size())};
  const Distribution times(measured.times_us);
  const Distribution slowdowns(measured.slowdowns);
  for (const double share : profile.shares) {
    profile.times_us.push_back(times.percentile(share).value);
    profile.slowdowns.push_back(slowdowns.percentile(share).value);
    profile.lower_bounds |= times.percentile(share).lower_bound;
  }
  return profile;
}

}  // namespace verbena::sim
