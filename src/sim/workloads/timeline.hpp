#pragma once

#include <vector>

#include "sim/fabric/network.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// Samples the fabric's gauges over a run of unknown length. When it has too many samples, it merges them in
/// pairs and doubles its interval.
class Timeline {
 public:
  explicit Timeline(Network& network) : network_(network) {}

  bool started() const { return next_ != kNever; }
  void start(Time now);
  /// When record() is due.
  Time next() const { return next_; }
  void record(Time now);

  std::vector<Sample> take() { return std::move(samples_); }

 private:
  void merge_pairs();

  Network& network_;
  Duration interval_ = std::chrono::microseconds(1);
  Time last_{};
  Time next_ = kNever;
  uint64_t pauses_before_ = 0;
  std::vector<Sample> samples_;
};

}  // namespace verbena::sim
