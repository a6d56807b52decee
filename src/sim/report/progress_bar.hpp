#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "core/base/time.hpp"
#include "sim/workloads/simulate.hpp"

namespace verbena::sim {

/// The progress of some runs, on standard error if that is a terminal. It wipes its line when it goes.
class ProgressBar {
 public:
  ProgressBar(std::string label, size_t runs, bool wanted = true);
  ~ProgressBar();

  /// For one run, on any thread. An interruption ends it early.
  Result<Results> simulate(const Scenario& scenario);

 private:
  void advance(double runs, bool finished);

  std::string label_;
  size_t runs_;
  bool visible_;
  Time start_;
  std::mutex mutex_;
  Time next_drawing_;
  double done_ = 0;
  size_t finished_ = 0;
};

/// For an error of simulate(). A run depends on its scenario alone, so all but a lack of memory is bad input.
Failure refusal(std::string_view where, const Error& error);

}  // namespace verbena::sim
