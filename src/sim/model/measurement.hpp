#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

#include "core/base/units.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// The times of a workload that starts, warms up, and is then measured for a while.
struct Measurement {
  Measurement(Duration begin, Duration warm_up, Duration duration)
      : start(begin), from(start + warm_up), end(from + duration) {}

  double progress(Time now) const {
    return std::clamp(std::chrono::duration<double>(now - start) / (end - start), 0.0, 1.0);
  }

  /// The nanoseconds that the run measured, and at least 1. Warns if it ended before the first.
  double conclude(Results& results, std::string_view traffic) const {
    const Duration measured = std::min(end, Time(results.end_time)) - from;
    if (measured > Duration(0)) return static_cast<double>(measured.count());
    results.warnings.push_back(
        fmt::format("The run ended before the warm-up of the {} did, at {}, so nothing was measured.",
                    traffic, format_duration(from.time_since_epoch())));
    return 1;
  }

  Time start;
  Time from;
  Time end;
};

}  // namespace verbena::sim
