#include "sim/experiments/workers.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "core/base/units.hpp"

namespace verbena::sim {
namespace {

Result<uint64_t> count_in(const Variables& variable, const char* name) {
  const char* text = variable(name);
  return parse_count(text != nullptr ? text : "", 0, UINT32_MAX);
}

Rank launcher_rank(const Variables& variable) {
  const auto number = [&](const char* name) { return count_in(variable, name); };
  // A batch script has Slurm's variables too, though it is one process. Only srun makes a step.
  const bool batch_script = variable("SLURM_JOB_ID") != nullptr && !number("SLURM_STEP_ID");
  const char* const launchers[][3] = {
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
      {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ""},
      {"SLURM_PROCID", batch_script ? "" : "SLURM_NTASKS", ""}};
  for (const auto& [index_name, count_name, local_name] : launchers) {
    const auto index = number(index_name);
    const auto count = number(count_name);
    if (index && count && *index < *count) {
      return {*index, *count, std::max<size_t>(number(local_name).value_or(1), 1)};
    }
  }
  return {};
}

}  // namespace

size_t usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

Result<> in_parallel(size_t count, size_t threads, const std::function<Result<>(size_t index)>& work) {
  std::vector<Result<>> results(count);
  std::atomic<size_t> next = 0;
  const auto serve = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        results[index] = work(index);
      } catch (const std::bad_alloc&) {
        results[index] = fail("out of memory; fewer runs at once (--jobs) may help");
      }
      if (!results[index]) next = count;
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(threads, count)) helpers.emplace_back(serve);
    serve();
  }
  const auto failed = std::ranges::find_if(results, [](const Result<>& result) { return !result; });
  return failed == results.end() ? Result<>() : *failed;
}

Rank find_rank(const Variables& variable) {
  Rank rank = launcher_rank(variable);
  const auto task = count_in(variable, "SLURM_ARRAY_TASK_ID");
  const auto tasks = count_in(variable, "SLURM_ARRAY_TASK_COUNT");
  if (!task || tasks.value_or(0) == 0) return rank;
  const uint64_t step = std::max<uint64_t>(count_in(variable, "SLURM_ARRAY_TASK_STEP").value_or(1), 1);
  const uint64_t first = count_in(variable, "SLURM_ARRAY_TASK_MIN").value_or(0);
  const uint64_t last = count_in(variable, "SLURM_ARRAY_TASK_MAX").value_or(first + (*tasks - 1) * step);
  if (*task < first || *task > last) return rank;
  if (last - first == (*tasks - 1) * step && (*task - first) % step == 0) {
    rank.index += (*task - first) / step * rank.count;
    rank.count *= *tasks;
  } else {
    // In a list such as 1,5,7 a task cannot tell its place, so it takes whatever no other has finished.
    rank.start = static_cast<double>(*task - first) / (static_cast<double>(last - first) + 1);
  }
  return rank;
}

}  // namespace verbena::sim
