#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/engine/counters.hpp"

namespace verbena::engine {

/// MELO's pool of bitmap blocks. All connections together have only a round trip's packets in flight, so
/// one small pool serves them all.
class BlockPool {
 public:
  using Index = uint16_t;
  static constexpr uint32_t kBlockBits = 8;
  static constexpr uint32_t kMaxBlocks = 1 << 16;

  struct Block {
    uint8_t bits = 0;
    Index next = 0;
  };

  BlockPool(uint32_t bits, Counters& counters)
      : capacity_(std::min(bits / kBlockBits, kMaxBlocks)), counters_(counters) {}

  Block& operator[](Index index) { return blocks_[index]; }

  /// Whether `count` more blocks can be taken. A refusal is counted.
  bool can_give(uint64_t count) {
    const bool enough = count <= capacity_ - (blocks_.size() - free_.size());
    counters_.pool_exhausted += !enough;
    return enough;
  }

  /// A block of zeros. Memory for it is found on first use, so a NIC that sees no loss has none.
  Index take() {
    counters_.pool_blocks_peak = std::max(counters_.pool_blocks_peak, ++counters_.pool_blocks_in_use);
    if (free_.empty()) {
      blocks_.emplace_back();
      return blocks_.size() - 1;
    }
    const Index index = free_.back();
    free_.pop_back();
    blocks_[index] = {};
    return index;
  }

  void give_back(Index index) {
    --counters_.pool_blocks_in_use;
    free_.push_back(index);
  }

 private:
  uint32_t capacity_;
  Counters& counters_;
  std::vector<Block> blocks_;
  std::vector<Index> free_;
};

}  // namespace verbena::engine
