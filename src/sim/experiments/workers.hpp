#pragma once

#include <cstddef>
#include <functional>

#include "core/base/result.hpp"

namespace verbena::sim {

/// The cores that this process may run on.
size_t usable_cores();

/// Calls `work` for each index below `count`, on up to `threads` threads. After a failure no more start,
/// and the failure of the lowest index is returned.
Result<> in_parallel(size_t count, size_t threads, const std::function<Result<>(size_t index)>& work);

/// This process's place among those that mpirun or srun started, in all the tasks of a Slurm job array.
struct Rank {
  size_t index = 0;
  size_t count = 1;
  size_t on_this_host = 1;
  /// How far into its points it begins, from 0 to 1. This keeps apart tasks that cannot know their share.
  double start = 0;
};

/// getenv(), or a stand-in for it.
using Variables = std::function<const char*(const char*)>;
Rank find_rank(const Variables& variable);

}  // namespace verbena::sim
