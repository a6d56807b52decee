#pragma once

#include <cstddef>
#include <memory>

#include "core/base/result.hpp"
#include "os/descriptor.hpp"

namespace verbena::os {

struct Unmapper {
  size_t bytes = 0;
  void operator()(void* memory) const;
};
using Mapping = std::unique_ptr<void, Unmapper>;

/// Zeroed memory with no name in any file system, whose size cannot change.
Result<Descriptor> make_sealed_file(const char* name, size_t bytes);
/// Refuses a file that is not sealed at this size, since touching a part that was cut off would be fatal.
Result<Mapping> map_sealed_file(const Descriptor& file, size_t bytes);

}  // namespace verbena::os
