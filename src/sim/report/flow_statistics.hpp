#pragma once

#include <span>
#include <vector>

#include "sim/model/results.hpp"

// Statistics that leave no flow out. One that failed is endless: its time is infinite. One that was still
// running counts with its time so far, and what depends on that is a lower bound.
namespace verbena::sim {

struct Measure {
  double value = 0;
  bool lower_bound = false;
};

class Distribution {
 public:
  /// There must be at least one.
  explicit Distribution(std::span<const Measure> measures);

  Measure mean() const;
  /// The smallest value that `share` of them do not exceed.
  Measure percentile(double share) const;

 private:
  std::vector<double> all_;  ///< Both are sorted.
  std::vector<double> exact_;
};

bool has_failed(const FlowResult& flow);
/// A finished flow's time over its time alone in the fabric.
double slowdown(const FlowResult& flow);

/// The flows that started, after any warm-up.
struct MeasuredFlows {
  explicit MeasuredFlows(const Results& results);

  std::vector<const FlowResult*> flows;
  std::vector<Measure> times_us;  ///< One of each for each flow.
  std::vector<Measure> slowdowns;
  size_t in_warm_up = 0;
};

/// The slowdown of some flows of similar size.
struct SizeGroup {
  uint64_t bytes = 0;  ///< Of the largest.
  Measure median;
  Measure p95;
  Measure p99;
};

/// What plots need of a run's flows, in a size that does not grow with their number.
struct FlowProfile {
  /// Up to 20 groups of equally many flows, as the HPCC paper plots them. Flows of one size stay together.
  std::vector<SizeGroup> by_size;
  /// The percentiles at `shares`, which rise to 1.
  std::vector<double> shares;
  std::vector<double> times_us;
  std::vector<double> slowdowns;
  bool lower_bounds = false;  ///< Among those percentiles.
};

FlowProfile profile_flows(const Results& results);

}  // namespace verbena::sim
