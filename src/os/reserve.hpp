#pragma once

#include <cstddef>

// The heap is the host program's, which may use it up. What has begun must still finish, so it can draw on a
// small reserve.
namespace verbena::os {

/// malloc(), or else the reserve. Null if both fail.
void* allocate(size_t bytes);
void deallocate(void* block);

/// While it lives, this thread does without the reserve: for work that can be refused.
class WithoutReserve {
 public:
  WithoutReserve();
  WithoutReserve(const WithoutReserve&) = delete;
  WithoutReserve& operator=(const WithoutReserve&) = delete;
  ~WithoutReserve();
};

}  // namespace verbena::os
