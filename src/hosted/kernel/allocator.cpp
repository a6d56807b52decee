// This library's own operator new. The engine runs while the program's threads are stopped at any point, also
// inside malloc. No thread is stopped inside these functions, so they need no lock.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>
#include <utility>

#include "hosted/kernel/raw.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr size_t kArenaBytes = 1 << 20;
constexpr size_t kLargestPooled = kArenaBytes / 8;

/// Lies just before what is handed out.
struct alignas(16) BlockHeader {
  size_t block_bytes;
  size_t offset;
};

struct FreeBlock {
  FreeBlock* next;
};

constinit std::array<FreeBlock*, std::bit_width(kLargestPooled) + 1> free_blocks{};
constinit char* arena = nullptr;
constinit size_t arena_left = 0;

/// Null if Linux has no more.
char* try_to_map(size_t bytes) {
  const long address = real(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address < 0 ? nullptr : reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

char* take_block(size_t bytes) {
  if (bytes > kLargestPooled) return try_to_map(bytes);
  if (FreeBlock*& first = free_blocks[std::bit_width(bytes)]; first != nullptr) {
    return reinterpret_cast<char*>(std::exchange(first, first->next));
  }
  if (arena_left < bytes) {
    arena = try_to_map(kArenaBytes);
    arena_left = arena != nullptr ? kArenaBytes : 0;
    if (arena == nullptr) return nullptr;
  }
  arena_left -= bytes;
  return std::exchange(arena, arena + bytes);
}

void* allocate_block(size_t bytes, size_t alignment) {
  alignment = std::max(alignment, sizeof(BlockHeader));
  bytes += alignment;
  if (bytes <= kLargestPooled) bytes = std::bit_ceil(bytes);
  char* block = take_block(bytes);
  if (block == nullptr) throw std::bad_alloc();
  const size_t offset = alignment - reinterpret_cast<uintptr_t>(block) % alignment;
  reinterpret_cast<BlockHeader*>(block + offset)[-1] = {bytes, offset};
  return block + offset;
}

void release_block(void* memory) {
  if (memory == nullptr) return;
  const BlockHeader header = static_cast<BlockHeader*>(memory)[-1];
  char* block = static_cast<char*>(memory) - header.offset;
  if (header.block_bytes > kLargestPooled) {
    real(SYS_munmap, block, header.block_bytes);
    return;
  }
  FreeBlock*& first = free_blocks[std::bit_width(header.block_bytes)];
  first = new (block) FreeBlock{first};
}

}  // namespace

void* map_memory(size_t bytes) {
  void* memory = try_to_map(bytes);
  if (memory == nullptr) __builtin_trap();
  return memory;
}

}  // namespace verbena::hosted::kernel

// The other forms call these.
void* operator new(size_t bytes) { return verbena::hosted::kernel::allocate_block(bytes, 1); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return verbena::hosted::kernel::allocate_block(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { verbena::hosted::kernel::release_block(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { operator delete(memory); }
