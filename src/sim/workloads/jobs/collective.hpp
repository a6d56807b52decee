#pragma once

#include <memory>
#include <string>

#include "sim/workloads/jobs/rounds.hpp"

namespace verbena::sim {

/// Groups of consecutive ranks that each compute and then make the call, again and again.
struct CollectiveJob {
  CollectiveCall call;
  uint32_t groups = 1;
  uint32_t iterations = 1;
  Duration compute{0};
  std::string metric_prefix = "collective";  ///< Of "_time_us" and "_bus_gbps".
};

/// Its memory follows the number of rounds, and not that of the messages.
Result<std::shared_ptr<const Schedule>> make_schedule(const CollectiveJob& job);

}  // namespace verbena::sim
