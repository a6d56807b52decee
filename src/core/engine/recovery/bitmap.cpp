#include "core/engine/recovery/bitmap.hpp"

namespace verbena::engine {

bool Bitmap::cover(Span span) {
  const uint64_t first = span.first / kBits * kBits;
  if (blocks_ == 0) base_ = first;
  const uint64_t before = first < base_ ? (base_ - first) / kBits : 0;
  const uint64_t after = span.end > limit() ? (span.end - limit() + kBits - 1) / kBits : 0;
  if (before + after != 0 && !pool_.can_give(before + after)) return false;

  for (uint64_t i = 0; i < after; ++i) {
    const BlockPool::Index block = pool_.take();
    (blocks_++ == 0 ? head_ : pool_[tail_].next) = block;
    tail_ = block;
  }
  for (uint64_t i = 0; i < before; ++i, ++blocks_, base_ -= kBits) {
    const BlockPool::Index block = pool_.take();
    pool_[block].next = head_;
    head_ = block;
  }
  return true;
}

BlockPool::Index Bitmap::block_of(uint64_t packet) const {
  if (packet >= limit() - kBits) return tail_;
  if (packet < base_ + kBits) return head_;
  if (visited_at_ > packet) {
    visited_ = head_;
    visited_at_ = base_;
  }
  for (; visited_at_ + kBits <= packet; visited_at_ += kBits) visited_ = pool_[visited_].next;
  return visited_;
}

void Bitmap::copy_to(uint64_t first, std::span<uint64_t> words) const {
  const uint64_t from = std::max(first, base_);
  const uint64_t end = std::min(first + 64 * words.size(), limit());
  if (from >= end) return;
  BlockPool::Index index = block_of(from);
  for (uint64_t at = from / kBits * kBits; at < end; at += kBits, index = pool_[index].next) {
    const uint64_t bits = pool_[index].bits >> (at < first ? first - at : 0);
    const uint64_t offset = at < first ? 0 : at - first;
    words[offset / 64] |= bits << offset % 64;
    if (offset % 64 > 64 - kBits && offset / 64 + 1 < words.size())
      words[offset / 64 + 1] |= bits >> (64 - offset % 64);
  }
}

void Bitmap::assign(Span span, bool value) {
  if (span.empty()) return;
  BlockPool::Index index = block_of(span.first);
  for (uint64_t at = span.first / kBits * kBits; at < span.end; at += kBits, index = pool_[index].next) {
    const unsigned low = span.first > at ? span.first - at : 0;
    const unsigned high = std::min(span.end - at, kBits);
    const unsigned mask = (1U << high) - (1U << low);
    pool_[index].bits = value ? pool_[index].bits | mask : pool_[index].bits & ~mask;
  }
}

bool Bitmap::insert(Span span) {
  if (span.empty()) return true;
  if (!cover(span)) return false;
  assign(span, true);
  return true;
}

void Bitmap::erase(Span span) { assign({std::max(span.first, base_), std::min(span.end, limit())}, false); }

bool Bitmap::contains(uint64_t packet) const {
  return packet >= base_ && packet < limit() && (pool_[block_of(packet)].bits >> packet % kBits & 1) != 0;
}

Span Bitmap::first_run(uint64_t most) const {
  Span run;
  BlockPool::Index index = head_;
  for (uint64_t at = base_; at < limit(); at += kBits, index = pool_[index].next) {
    const unsigned bits = pool_[index].bits;
    if (bits == 0 && run.empty()) continue;
    for (unsigned bit = 0; bit < kBits; ++bit) {
      const bool member = (bits >> bit & 1) != 0;
      if (!run.empty() && (!member || run.end - run.first == most)) return run;
      if (member) run = {run.empty() ? at + bit : run.first, at + bit + 1};
    }
  }
  return run;
}

void Bitmap::erase_before(uint64_t packet) {
  for (; blocks_ != 0 && base_ + kBits <= packet; --blocks_, base_ += kBits) {
    pool_.give_back(head_);
    head_ = pool_[head_].next;
  }
  if (visited_at_ < base_) visited_at_ = UINT64_MAX;
  erase({0, packet});
}

}  // namespace verbena::engine
