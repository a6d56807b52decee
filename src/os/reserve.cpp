#include "os/reserve.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <new>
#include <utility>

namespace verbena::os {
namespace {

/// Blocks whose sizes are powers of two, cut from one array, with a list of free ones for each size. The
/// standard pool resources cannot serve: they are made at run time, and never take back a large block.
class Reserve {
 public:
  void* take(size_t bytes) {
    if (bytes >= store_.size()) return nullptr;
    const auto order = static_cast<unsigned>(std::bit_width(bytes + sizeof(Header) - 1));
    const std::lock_guard lock(mutex_);
    if (Header* reused = free_[order]) {
      free_[order] = reused->next_free;
      return reused + 1;
    }
    // Half is kept for small blocks: where large ones are needed, a failure can be handled.
    const size_t limit = bytes <= kSmallBytes ? store_.size() : store_.size() / 2;
    if (used_ + (size_t{1} << order) > limit) return nullptr;
    return new (&store_[std::exchange(used_, used_ + (size_t{1} << order))]) Header{order} + 1;
  }

  bool owns(const void* block) const {
    return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(store_.data()) < store_.size();
  }

  void give_back(void* block) {
    Header* header = static_cast<Header*>(block) - 1;
    const std::lock_guard lock(mutex_);
    header->next_free = std::exchange(free_[header->order], header);
  }

 private:
  static constexpr size_t kSmallBytes = 1000;

  struct alignas(std::max_align_t) Header {
    unsigned order;
    Header* next_free = nullptr;
  };

  alignas(Header) std::array<std::byte, 2 << 20> store_{};
  size_t used_ = 0;
  std::array<Header*, 64> free_{};
  std::mutex mutex_;
};

constinit Reserve reserve;
[[gnu::tls_model("initial-exec")]] constinit thread_local int refusable_depth = 0;

}  // namespace

void* allocate(size_t bytes) {
  bytes += bytes == 0;
  void* block = std::malloc(bytes);
  return block != nullptr || refusable_depth != 0 ? block : reserve.take(bytes);
}

void deallocate(void* block) { reserve.owns(block) ? reserve.give_back(block) : std::free(block); }

WithoutReserve::WithoutReserve() { ++refusable_depth; }
WithoutReserve::~WithoutReserve() { --refusable_depth; }

}  // namespace verbena::os
