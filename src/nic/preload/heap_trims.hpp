#pragma once

#include <cstddef>
#include <cstdint>

#include "os/address_range.hpp"

// glibc's allocator gives pages back by calls that cannot be interposed, so its effects are looked at
// instead. A freed block that stays in the heap keeps its pages, and with them its keys, as it does on
// hardware. Registration caches count on that.
namespace verbena::nic::preload {

uintptr_t program_break();

/// A block from glibc's malloc(), as the word before it describes it.
class HeapBlock {
 public:
  explicit HeapBlock(const void* block)
      : begin_(reinterpret_cast<uintptr_t>(block)), word_(static_cast<const size_t*>(block)[-1]) {}

  /// It has a mapping to itself, which ends with it.
  bool is_mapped() const { return (word_ & 2) != 0; }
  bool is_in_thread_heap() const { return (word_ & 4) != 0; }
  os::AddressRange bytes() const {
    return {begin_, begin_ + (word_ & ~size_t{7}) - (is_mapped() ? 2 : 1) * sizeof word_};
  }

 private:
  uintptr_t begin_;
  size_t word_;
};

/// Spans the freeing of a block in a heap. That may cut off the top of any heap of its arena, and with it
/// registered blocks that were freed earlier.
class HeapTrim {
 public:
  explicit HeapTrim(HeapBlock block);
  HeapTrim(const HeapTrim&) = delete;
  HeapTrim& operator=(const HeapTrim&) = delete;
  ~HeapTrim();

 private:
  uintptr_t arena_;
};

/// Runs `trim(pad)`, which is malloc_trim(). That also drops pages in the middle of heaps.
int watch_full_trim(int (*trim)(size_t), size_t pad);

}  // namespace verbena::nic::preload
