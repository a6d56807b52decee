#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/base/random.hpp"
#include "tools/perf/plan.hpp"

namespace verbena::tools::perf {

/// What every message holds: a slice of noise that both ends can make. With verification the slice depends on
/// the channel and the message's number, so a message that is misplaced, repeated or missing shows too.
class Payloads {
 public:
  explicit Payloads(const Plan& plan)
      : offsets_(plan.verify ? kOffsets : 1), noise_(plan.largest_size() + kOffsets) {
    Random random(1);
    for (std::byte& byte : noise_) byte = static_cast<std::byte>(random.next());
  }

  std::span<std::byte> memory() { return noise_; }
  std::span<std::byte> message(uint32_t channel, uint64_t number, uint32_t size) {
    return memory().subspan(mix(number ^ uint64_t{channel} << 40) % offsets_, size);
  }

 private:
  static constexpr size_t kOffsets = 64 << 10;

  size_t offsets_;
  std::vector<std::byte> noise_;
};

}  // namespace verbena::tools::perf
