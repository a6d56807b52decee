#include "core/engine/receive_queue.hpp"

#include <algorithm>
#include <cerrno>

namespace verbena::engine {

ReceiveQueue::ReceiveQueue(Domain domain, uint32_t capacity, uint32_t max_segments, void* owner)
    : entries_(std::make_unique_for_overwrite<Entry[]>(capacity)),
      segments_(
          std::make_unique_for_overwrite<std::byte[]>(size_t{capacity} * max_segments * sizeof(Segment))),
      capacity_(capacity),
      max_segments_(max_segments),
      domain_(domain),
      owner_(owner) {}

Result<> ReceiveQueue::refuse_full() const {
  return refuse(ENOMEM, "the receive queue is full, with {} requests", capacity_);
}

Result<> ReceiveQueue::post(const ReceiveRequest& request) {
  if (size_ == capacity_) return refuse_full();
  if (request.segments.size() > max_segments_) {
    return refuse(EINVAL, "the receive has {} segments, and the queue allows {}", request.segments.size(),
                  max_segments_);
  }
  const uint32_t end = head_ + size_++;
  const uint32_t slot = end < capacity_ ? end : end - capacity_;
  entries_[slot] = {request.id, static_cast<uint32_t>(request.segments.size())};
  Segment* to = segments_at(slot);
  for (const Segment& segment : request.segments) *to++ = segment;
  return {};
}

Result<> ReceiveQueue::resize(uint32_t capacity) {
  if (capacity < std::max(size_, limit_)) {
    return refuse(EINVAL, "a capacity of {} is below the queue's {} receives or its limit of {}", capacity,
                  size_, limit_);
  }
  ReceiveQueue resized(domain_, capacity, max_segments_, owner_);
  resized.limit_ = limit_;
  while (!empty()) resized.post(take());
  *this = std::move(resized);
  return {};
}

}  // namespace verbena::engine
