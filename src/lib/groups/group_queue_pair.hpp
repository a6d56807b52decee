#pragma once

#include <optional>

#include "core/multicast/control.hpp"
#include "lib/groups/roce_port.hpp"

namespace verbena::lib {

/// An ordinary RC queue pair whose peer is the switch, with one region and one completion queue.
class GroupQueuePair {
 public:
  /// Of the send queue, or of a member's receive queue.
  static constexpr uint32_t kDepth = 256;

  /// A member's `memory` is open to remote WRITEs, and a sender's is not.
  static Result<GroupQueuePair> create(RocePort port, std::span<std::byte> memory, bool as_sender);

  const wire::Address& address() const { return port_.address; }
  /// Fills in what the switch must know of this end.
  void describe(multicast::control::Join& join) const;
  Result<> connect(const wire::Address& switch_address, const multicast::control::Connect& peer);

  Result<> post_write(uint64_t id, std::span<const std::byte> source, uint64_t offset,
                      std::optional<uint32_t> immediate);
  Result<> post_receive();
  /// Once it gives nothing, the next completion makes descriptor() readable.
  Result<std::optional<ibv_wc>> poll();
  int descriptor() const { return channel_->fd; }
  /// When the descriptor is readable.
  void take_notification();

 private:
  Result<> create_queues();
  Result<> modify(ibv_qp_attr attributes, int mask);

  bool as_sender_ = false;
  bool armed_ = false;
  uint32_t first_psn_ = 0;
  wire::Key group_key_{};
  RocePort port_;
  verbs::Domain domain_;
  verbs::Registration registration_;
  verbs::CompletionChannel channel_;
  verbs::CompletionQueue completions_;
  verbs::QueuePair queue_pair_;
};

}  // namespace verbena::lib
