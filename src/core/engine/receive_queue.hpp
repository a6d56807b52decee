#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/base/result.hpp"
#include "core/engine/memory.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

inline constexpr uint32_t kMaxSegments = 32;

/// Posted receives. A queue pair has its own, or uses a shared one that the driver owns and keeps in place.
class ReceiveQueue {
 public:
  ReceiveQueue(Domain domain, uint32_t capacity, uint32_t max_segments, void* owner = nullptr);

  /// ENOMEM when full, EINVAL for too many segments.
  Result<> post(const ReceiveRequest& request);
  [[gnu::cold]] Result<> refuse_full() const;
  /// EINVAL if it holds more than `capacity` receives, or its limit is larger.
  Result<> resize(uint32_t capacity);

  /// Asks for one kSharedQueueLimit event when fewer than `limit` receives are left. 0 cancels.
  void set_limit(uint32_t limit) { limit_ = limit; }
  uint32_t limit() const { return limit_; }

  bool empty() const { return size_ == 0; }
  uint32_t size() const { return size_; }
  uint32_t capacity() const { return capacity_; }
  uint32_t max_segments() const { return max_segments_; }
  Domain domain() const { return domain_; }
  void* owner() const { return owner_; }

  /// For the engine: takes the oldest receive. Its segments last until the next post or resize.
  ReceiveRequest take() {
    const uint32_t slot = head_;
    head_ = head_ + 1 == capacity_ ? 0 : head_ + 1;
    --size_;
    return at(slot);
  }

 private:
  struct Entry {
    uint64_t id;
    uint32_t segment_count;
  };

  Segment* segments_at(uint32_t slot) const {
    return reinterpret_cast<Segment*>(segments_.get()) + size_t{slot} * max_segments_;
  }
  ReceiveRequest at(uint32_t slot) const {
    return {entries_[slot].id, {segments_at(slot), entries_[slot].segment_count}};
  }

  std::unique_ptr<Entry[]> entries_;
  std::unique_ptr<std::byte[]> segments_;  ///< Not initialised, so that a deep queue costs only what is used.
  uint32_t head_ = 0;
  uint32_t size_ = 0;
  uint32_t capacity_;
  uint32_t max_segments_;
  uint32_t limit_ = 0;
  Domain domain_;
  void* owner_;
};

}  // namespace verbena::engine
