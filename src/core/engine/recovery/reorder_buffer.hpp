#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/engine/recovery/bitmap.hpp"
#include "core/engine/recovery/holding_area.hpp"
#include "core/wire/selective_nak.hpp"

namespace verbena::engine {

/// The receiving half of MELO: packets that came after a gap wait here until it closes, so that the rest of
/// the engine sees them in order. It serves requests at the responder and responses at the requester.
class ReorderBuffer {
 public:
  enum class Verdict : uint8_t { kHeld, kHeldAfterNewHole, kDuplicate, kDropped };

  /// With `ends_only`, as in the paper, a packet that falls in the middle of the bitmap is dropped.
  ReorderBuffer(BlockPool& pool, HoldingArea& area, bool ends_only)
      : held_(pool), area_(area), ends_only_(ends_only) {}
  ~ReorderBuffer() { clear(); }

  bool empty() const { return !held_.in_use(); }

  /// Keeps a single packet that stands for `span`, which lies past `expected`.
  Verdict hold(const wire::Packet& packet, Span span, uint64_t expected);
  /// The next packet that is no longer early, if any.
  std::optional<HeldPacket> release(uint64_t expected);
  void clear();

  bool holds(uint64_t packet) const { return held_.contains(packet); }
  /// Just past the highest packet held.
  uint64_t end() const { return end_; }
  void copy_bitmap(uint64_t first, std::span<uint64_t> words) const { held_.copy_to(first, words); }
  wire::SelectiveNak report(uint64_t expected);

  /// The newest holes in the paper's 12 bytes: the low 16 bits of each one's first packet, and its length.
  using History = wire::SelectiveNak::Holes;

 private:
  void remember(Span hole);
  void forget_holes_before(uint64_t expected);

  Bitmap held_;
  HoldingArea& area_;
  uint64_t end_ = 0;               ///< Just past the highest packet held.
  History newest_;                 ///< Newest last; unused ones first.
  bool history_is_stale_ = false;  ///< A packet has fallen into a hole.
  bool ends_only_;
};

}  // namespace verbena::engine
