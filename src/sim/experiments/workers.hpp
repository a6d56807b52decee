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

/// This process's place among those that mpirun or srun started.
struct Rank {
  size_t index = 0;
  size_t count = 1;
  size_t on_this_host = 1;
};

/// `variable` is getenv().
Rank find_rank(const std::function<const char*(const char*)>& variable);

}  // namespace verbena::sim
