#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "core/base/result.hpp"

// Owners of libibverbs objects, for code that uses a device as any program does.
namespace verbena::lib::verbs {

template <auto Destroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    Destroy(object);
  }
};
template <typename T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using Context = Owned<ibv_context, ibv_close_device>;
using Domain = Owned<ibv_pd, ibv_dealloc_pd>;
using Registration = Owned<ibv_mr, ibv_dereg_mr>;
using CompletionChannel = Owned<ibv_comp_channel, ibv_destroy_comp_channel>;
using CompletionQueue = Owned<ibv_cq, ibv_destroy_cq>;
using SharedReceiveQueue = Owned<ibv_srq, ibv_destroy_srq>;
using QueuePair = Owned<ibv_qp, ibv_destroy_qp>;

/// "cannot <action>: <what errno says>", with errno as the code.
Failure cannot(std::string_view action);
/// ENODEV, with the cure.
Failure no_device();

/// For a verb that gives 0 or an errno.
inline Result<> check(int code, std::string_view action) {
  if (code == 0) return {};
  errno = code;
  return cannot(action);
}

inline ibv_sge part_of(std::span<const std::byte> bytes, uint32_t key) {
  return {reinterpret_cast<uintptr_t>(bytes.data()), static_cast<uint32_t>(bytes.size()), key};
}

/// Takes over what a verb returned. Null is a failure to do `action`.
template <typename Owner>
Result<Owner> own(typename Owner::pointer object, std::string_view action) {
  if (object == nullptr) return cannot(action);
  return Owner(object);
}

Result<Registration> register_memory(ibv_pd* domain, std::span<std::byte> memory, int access);
/// Its descriptor does not block.
Result<CompletionChannel> create_completion_channel(ibv_context* context);
/// Takes and acknowledges one. False if there was none.
bool take_notification(ibv_comp_channel* channel);
Result<SharedReceiveQueue> create_shared_receive_queue(ibv_pd* domain, uint32_t capacity);
Result<> post_receive(ibv_srq* queue, uint64_t id, std::span<std::byte> buffer, uint32_t key);

/// Zeroed pages of its own, registered unless the domain is null.
class Memory {
 public:
  static Result<Memory> allocate(ibv_pd* domain, size_t bytes, int access);

  Memory() = default;
  Memory(Memory&& other) noexcept = default;
  Memory& operator=(Memory&& other) noexcept;

  std::span<std::byte> bytes() const { return {pages_.get(), pages_.get_deleter().bytes}; }
  uint32_t local_key() const { return registration_ ? registration_->lkey : 0; }
  uint32_t remote_key() const { return registration_ ? registration_->rkey : 0; }

 private:
  struct Unmapper {
    size_t bytes;
    void operator()(std::byte* pages) const;
  };

  std::unique_ptr<std::byte, Unmapper> pages_{nullptr, Unmapper{0}};
  Registration registration_;
};

}  // namespace verbena::lib::verbs
