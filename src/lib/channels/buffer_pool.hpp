#pragma once

#include <array>
#include <memory>

#include "core/channel/driver.hpp"
#include "lib/channels/spin_lock.hpp"
#include "lib/verbs/verbs.hpp"

namespace verbena::lib {

class BufferPool;
struct ChannelCore;

/// One message on its way out or in. It is also the node of whichever list it is in, so passing it between
/// threads allocates nothing.
struct Buffer : channel::Submission {
  Buffer* link = nullptr;
  std::shared_ptr<ChannelCore> channel;  ///< While it is outgoing, or the application has it.
  bool incoming = false;

  BufferPool* pool = nullptr;  ///< Null for a TransferCore, whose memory is the application's.
  std::shared_ptr<verbs::Memory> slab;
  std::span<std::byte> memory;
};

/// Buffers in four sizes for each power of two. The one that came back last, and so is warmest, goes out
/// first. For any thread.
class BufferPool {
 public:
  /// Registers its memory with this access, unless the domain is null.
  BufferPool(ibv_pd* domain, int access) : domain_(domain), access_(access) {}
  ~BufferPool();
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;

  /// A message submission of this size, at the start of its memory.
  Result<Buffer*> take(uint32_t bytes);
  /// Its channel must have been moved out, and must last the call: the pool may live only through it.
  static void put_back(Buffer* buffer);

 private:
  /// Gives one buffer of a new slab, and frees the rest.
  Result<Buffer*> grow(size_t capacity);
  Buffer*& free_list(size_t capacity);

  ibv_pd* domain_;
  int access_;
  SpinLock mutex_;
  std::array<Buffer*, 4 * 32> free_lists_{};
  size_t free_bytes_ = 0;
};

}  // namespace verbena::lib
