#include "sim/report/memory.hpp"
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include "core/base/bad_input.hpp"
#include "sim/workloads/footprint.hpp"

namespace verbena::sim {
namespace {

struct MemoryLimit {
  uint64_t bytes = UINT64_MAX;
  std::string_view source;

  void lower_to(uint64_t other, std::string_view other_source) {
    if (other < bytes) *this = {other, other_source};
  }
};

/// Each line of /proc/self/cgroup is "number:controllers:path"; version 2 names no controllers. A group is
/// also held to the limits of those above it.
void heed_control_groups(MemoryLimit& limit) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && controllers != "memory") continue;
    const char* file = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path folder = "/sys/fs/cgroup/" + controllers;
    for (const auto& part : std::filesystem::path("." + path)) {
      folder /= part;
      if (uint64_t bytes = 0; std::ifstream(folder / file) >> bytes)
        limit.lower_to(bytes, "its control group allows");
    }
  }
}

MemoryLimit memory_limit() {
  MemoryLimit limit;
  if (struct sysinfo machine{}; sysinfo(&machine) == 0) {
    limit.lower_to((uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit, "this machine has");
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit own{}; getrlimit(resource, &own) == 0) limit.lower_to(own.rlim_cur, "ulimit allows");
  }
  heed_control_groups(limit);
  return limit;
}

std::string roughly(uint64_t bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  return megabytes < 1000 ? fmt::format("{:.0f} MB", megabytes) : fmt::format("{:.1f} GB", megabytes / 1000);
}

}  // namespace

Result<std::string> check_memory(const Scenario& scenario) {
  const Footprint footprint = estimate_footprint(scenario);
  const MemoryLimit limit = memory_limit();
  if (footprint.bytes <= limit.bytes) return fmt::format("about {} of memory", roughly(footprint.bytes));
  return bad_input(fail(
      "it needs about {} of memory, for {} flows and {} connections that are open at once, and {} {}",
      roughly(footprint.bytes), footprint.flows, footprint.connections, limit.source, roughly(limit.bytes)));
}

}  // namespace verbena::sim
