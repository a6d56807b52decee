#pragma once

#include <array>
#include <new>

#include "core/engine/transfer.hpp"

namespace verbena::engine {

/// The packets that a requester hands over in one call. It touches only those that it holds.
class BatchBuilder {
 public:
  explicit BatchBuilder(const QueuePair& queue_pair) : queue_pair_(queue_pair) {
    queue_pair.address(*new (storage_.data()) wire::Packet);
  }

  wire::Packet& first() { return *packets(); }
  wire::Batch batch() { return {packets(), size_}; }

  /// Whether a request can be in a batch with others. Bytes from several segments share one buffer.
  static bool may_share(const Work& work, uint32_t mtu) {
    return carries_data(work.verb) && work.length <= mtu && work.segment_count <= 1 &&
           (work.flags & kFence) == 0 && work.status == Status::kSuccess;
  }

  /// Adds the requests that wait after the first packet's, up to `most` packets in all. They have not started
  /// yet, since the link may take only some.
  [[gnu::hot, gnu::noinline, gnu::flatten]] void add_waiting(uint64_t most) {
    const SendQueue& sends = queue_pair_.sends;
    const uint32_t mtu = queue_pair_.attributes.mtu;
    const uint64_t end =
        std::min(sends.tail(), sends.started() + std::min<uint64_t>(most, wire::kMaxBatchPackets) - 1);
    for (uint64_t position = sends.started(); position < end; ++position, ++size_) {
      Work& work = sends.at(position);
      if (!may_share(work, mtu)) return;
      auto& packet = *new (packets() + size_) wire::Packet{.ack_request = true, .psn = first().psn + size_};
      queue_pair_.address(packet);
      if (!build_burst(queue_pair_, wire::Service::kReliable, work, 0, mtu, packet)) {
        work.status = Status::kLocalProtectionError;
        return;
      }
    }
  }

 private:
  wire::Packet* packets() { return std::launder(reinterpret_cast<wire::Packet*>(storage_.data())); }

  const QueuePair& queue_pair_;
  uint32_t size_ = 1;
  alignas(wire::Packet) std::array<std::byte, wire::kMaxBatchPackets * sizeof(wire::Packet)> storage_;
};

}  // namespace verbena::engine
