#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace verbena {

/// A first-in, first-out queue in one array. It doubles when full and never shrinks, so it stops
/// allocating once it has seen its peak. Each element keeps its position, the count of pushes before it.
template <typename T>
class Ring {
 public:
  Ring() = default;
  explicit Ring(size_t capacity) { reserve(capacity); }

  bool empty() const { return head_ == tail_; }
  size_t size() const { return tail_ - head_; }
  uint64_t head_position() const { return head_; }
  uint64_t tail_position() const { return tail_; }

  T& at_position(uint64_t position) { return slots_[position & mask_]; }
  const T& at_position(uint64_t position) const { return slots_[position & mask_]; }
  T& operator[](size_t index) { return at_position(head_ + index); }
  const T& operator[](size_t index) const { return at_position(head_ + index); }
  T& front() { return at_position(head_); }
  const T& front() const { return at_position(head_); }
  T& back() { return at_position(tail_ - 1); }

  /// Appends a slot that still holds whatever was there before.
  T& append() {
    if (tail_ - head_ > mask_ || slots_.empty()) [[unlikely]] {
      reserve(size() + 1);
    }
    return at_position(tail_++);
  }
  void push_back(T value) { append() = std::move(value); }
  void pop_front() { ++head_; }
  void pop_back() { --tail_; }
  void clear() { head_ = tail_; }

  [[gnu::noinline]] void reserve(size_t capacity) {
    if (capacity <= slots_.size()) return;
    std::vector<T> larger(std::bit_ceil(capacity));
    for (uint64_t position = head_; position != tail_; ++position) {
      larger[position & (larger.size() - 1)] = std::move(at_position(position));
    }
    slots_ = std::move(larger);
    mask_ = slots_.size() - 1;
  }

 private:
  std::vector<T> slots_;
  uint64_t mask_ = 0;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
};

}  // namespace verbena
