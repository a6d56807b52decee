#pragma once

#include <functional>

#include "core/base/result.hpp"
#include "sim/model/results.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// Called many times a second with an estimate of how much of the run is done, from 0 to 1. If it gives
/// false, the run ends as at a stop time, and its results are marked as partial.
using ProgressHandler = std::function<bool(double fraction)>;

/// Validates the scenario and runs it on this thread. Runs share nothing, so several may go on at once.
Result<Results> simulate(const Scenario& scenario, const ProgressHandler& progress = {});

}  // namespace verbena::sim
