#pragma once

#include "sim/results.hpp"
#include "study/input/input.hpp"
#include "study/output/report.hpp"

namespace verbena::study {

/// The page of one run.
Report run_report(const Input& input, const sim::Results& results);

}  // namespace verbena::study
