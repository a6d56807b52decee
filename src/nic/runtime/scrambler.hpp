#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/random.hpp"
#include "core/base/time.hpp"

namespace verbena::nic::runtime {

/// --timing adverse: places the end of a message first, and gives the program time to see it there.
class Scrambler {
 public:
  explicit Scrambler(uint64_t seed) : random_(seed) {}

  /// Like os::guarded_copy(). Up to 16 bytes still land in order.
  bool copy(std::byte* to, const std::byte* from, size_t bytes);

 private:
  void pause();

  Random random_;
  /// Pauses are paid for with time, so that they cannot starve a stream.
  Time paid_until_;
};

}  // namespace verbena::nic::runtime
