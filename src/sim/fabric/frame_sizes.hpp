#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "core/wire/opcode.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// A scenario's framing, worked out for each opcode.
class FrameSizes {
 public:
  explicit FrameSizes(const Scenario& scenario);

  /// Without the gap.
  uint32_t bytes(wire::Opcode opcode, uint32_t payload) const {
    return std::max(overhead(opcode) + payload, smallest_);
  }
  uint32_t overhead(wire::Opcode opcode) const { return overheads_[static_cast<uint8_t>(opcode)]; }
  uint32_t smallest() const { return smallest_; }
  uint32_t largest() const { return largest_; }

 private:
  uint32_t smallest_;
  uint32_t largest_;
  std::array<uint32_t, 256> overheads_{};
};

}  // namespace verbena::sim
