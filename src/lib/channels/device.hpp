#pragma once

#include <memory>
#include <vector>
#include <verbena/channels.hpp>

#include "lib/channels/buffer_pool.hpp"
#include "lib/verbs/verbs.hpp"

namespace verbena::lib {

/// What all connections of an endpoint share on its device. But for the pools and the domain, only the thread
/// that holds the endpoint's lock uses it.
class Device {
 public:
  /// The id of every send request. A receive's is its slot.
  static constexpr uint64_t kSendId = UINT64_MAX;

  static Result<std::unique_ptr<Device>> open(ibv_context* context, const EndpointOptions& options);
  explicit Device(verbs::Domain domain);
  ~Device();

  ibv_pd* domain() const { return domain_.get(); }
  ibv_cq* completions() const { return completions_.get(); }
  ibv_srq* receives() const { return receives_.get(); }
  BufferPool& registered_buffers() { return registered_; }
  /// As many as the completion queue has room for.
  uint32_t max_queue_pairs() const { return max_queue_pairs_; }

  /// The bytes of a completed receive. They last until repost().
  std::span<const std::byte> open_frame(const ibv_wc& completion);
  /// A buffer that holds `payload`, a part of the open frame: the frame's own if it is large, else a copy.
  Result<Buffer*> keep(std::span<const std::byte> payload);
  Result<> repost(uint64_t slot);

  /// Readable after the first completion that follows arm().
  int notification_descriptor() const { return notifications_->fd; }
  void arm();
  void take_notifications();

 private:
  Result<> create_queues(const EndpointOptions& options);

  verbs::Domain domain_;
  BufferPool registered_;
  BufferPool plain_{nullptr, 0};
  verbs::CompletionChannel notifications_;
  verbs::CompletionQueue completions_;
  verbs::SharedReceiveQueue receives_;
  std::vector<Buffer*> slots_;
  uint64_t open_slot_ = 0;
  const std::byte* open_frame_end_ = nullptr;
  bool armed_ = false;
  uint32_t max_queue_pairs_ = 0;
};

}  // namespace verbena::lib
