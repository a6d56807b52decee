#pragma once

#include <cstdint>
#include <span>

#include "core/engine/recovery/block_pool.hpp"

namespace verbena::engine {

/// Packets by their count in a connection's stream, from `first` up to but not including `end`.
struct Span {
  uint64_t first = 0;
  uint64_t end = 0;

  bool empty() const { return first >= end; }
};

/// A set of packets, as a list of pool blocks. Its ends are reached at once, its middle by walking from
/// the head or from the last place reached.
///
///   base_                       base_ + 8 * blocks_
///   | head_ | --> | ... | --> | tail_ |
class Bitmap {
 public:
  explicit Bitmap(BlockPool& pool) : pool_(pool) {}
  Bitmap(const Bitmap&) = delete;
  Bitmap& operator=(const Bitmap&) = delete;
  ~Bitmap() { clear(); }

  /// Whether it has any blocks, though their bits may all be off.
  bool in_use() const { return blocks_ != 0; }
  /// Makes the list cover the span. False, with nothing changed, if the pool is short.
  bool cover(Span span);
  bool insert(Span span);
  void erase(Span span);
  bool contains(uint64_t packet) const;

  /// Sets bit i of `words` if the packet `first` + i is a member.
  void copy_to(uint64_t first, std::span<uint64_t> words) const;
  /// The first run of members, cut to `most` packets. Empty if there is none.
  Span first_run(uint64_t most) const;
  /// Erases all before `packet`, and returns their blocks.
  void erase_before(uint64_t packet);
  void clear() { erase_before(UINT64_MAX); }

  /// Calls `visit` with each run of non-members in `within` that a member follows, until it returns false.
  template <typename Visit>
  void for_each_gap(Span within, Visit visit) const {
    uint64_t gap = within.first;
    BlockPool::Index index = head_;
    for (uint64_t at = base_; at < limit() && at < within.end; at += kBits, index = pool_[index].next) {
      unsigned bits = pool_[index].bits;
      if (bits == 0xff && gap == at) {
        gap += kBits;
        continue;
      }
      for (; bits != 0; bits &= bits - 1) {
        const uint64_t member = at + __builtin_ctz(bits);
        if (member > gap && !visit(Span{gap, member})) return;
        gap = std::max(gap, member + 1);
      }
    }
  }

 private:
  static constexpr uint64_t kBits = BlockPool::kBlockBits;

  uint64_t limit() const { return base_ + kBits * blocks_; }
  BlockPool::Index block_of(uint64_t packet) const;
  void assign(Span span, bool value);

  BlockPool& pool_;
  uint64_t base_ = 0;
  uint32_t blocks_ = 0;
  BlockPool::Index head_ = 0;
  BlockPool::Index tail_ = 0;
  mutable BlockPool::Index visited_ = 0;
  mutable uint64_t visited_at_ = UINT64_MAX;  ///< The first packet of that block.
};

}  // namespace verbena::engine
