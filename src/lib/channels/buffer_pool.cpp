#include "lib/channels/buffer_pool.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

namespace verbena::lib {
namespace {

constexpr size_t kSmallestBuffer = 256;
/// Registering is slow on hardware, so small buffers are cut from slabs.
constexpr size_t kSlabBytes = 128 << 10;
/// Beyond this much, a buffer that comes back is freed, so that a burst's memory does not stay.
constexpr size_t kMaxFreeBytes = 64 << 20;

size_t capacity_for(size_t bytes) {
  if (bytes <= kSmallestBuffer) return kSmallestBuffer;
  const size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) & ~(step - 1);
}

}  // namespace

BufferPool::~BufferPool() {
  for (Buffer* buffer : free_lists_) {
    while (buffer != nullptr) delete std::exchange(buffer, buffer->link);
  }
}

Buffer*& BufferPool::free_list(size_t capacity) {
  const int shift = std::bit_width(capacity) - 3;
  return free_lists_[4 * shift + (capacity >> shift) % 4];
}

Result<Buffer*> BufferPool::grow(size_t capacity) {
  const size_t count = std::max<size_t>(kSlabBytes / capacity, 1);
  auto memory = verbs::Memory::allocate(domain_, count * capacity, access_);
  if (!memory) return failure_of(memory);
  const auto slab = std::make_shared<verbs::Memory>(std::move(*memory));
  for (size_t index = count - 1;; --index) {
    auto* buffer = new Buffer;
    buffer->key = slab->local_key();
    buffer->pool = this;
    buffer->slab = slab;
    buffer->memory = slab->bytes().subspan(index * capacity, capacity);
    if (index == 0) return buffer;
    const std::lock_guard lock(mutex_);
    buffer->link = std::exchange(free_list(capacity), buffer);
    free_bytes_ += capacity;
  }
}

Result<Buffer*> BufferPool::take(uint32_t bytes) {
  const size_t capacity = capacity_for(bytes);
  Buffer* buffer = nullptr;
  if (const std::lock_guard lock(mutex_); Buffer*& first = free_list(capacity)) {
    buffer = std::exchange(first, first->link);
    free_bytes_ -= capacity;
  }
  if (buffer == nullptr) {
    auto grown = grow(capacity);
    if (!grown) return grown;
    buffer = *grown;
  }
  buffer->data = buffer->memory.data();
  buffer->size = bytes;
  buffer->incoming = false;
  return buffer;
}

void BufferPool::put_back(Buffer* buffer) {
  BufferPool& pool = *buffer->pool;
  std::unique_lock lock(pool.mutex_);
  if (pool.free_bytes_ >= kMaxFreeBytes) {
    lock.unlock();
    delete buffer;
    return;
  }
  pool.free_bytes_ += buffer->memory.size();
  buffer->link = std::exchange(pool.free_list(buffer->memory.size()), buffer);
}

}  // namespace verbena::lib
