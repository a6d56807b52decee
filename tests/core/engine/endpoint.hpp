#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "core/engine/completion_queue.hpp"
#include "core/engine/receive_queue.hpp"
#include "support/network.hpp"

namespace verbena::engine {

inline constexpr uint32_t kAllRights = kLocalWrite | kRemoteWrite | kRemoteRead | kRemoteAtomic | kWindowBind;

inline void must(const Result<>& result) {
  if (!result) throw std::runtime_error(result.error().message);
}

/// A queue pair with its completion queues and one region, whose addresses count from 0.
struct Endpoint {
  Endpoint(support::Node& owner, size_t bytes, QueuePairSpec spec = {})
      : node(owner), nic(owner.nic), memory(bytes), key(add_region(kAllRights)) {
    spec.send_completions = &sent;
    spec.receive_completions = &received;
    spec.send_capacity = spec.receive_capacity = 512;
    spec.max_send_segments = spec.max_receive_segments = 3;
    spec.max_inline = 600;
    queue_pair = *nic.create_queue_pair(spec);
  }

  Key add_region(uint32_t access, Domain domain = {}) {
    return *nic.register_region(
        {domain, access, 0, memory.size(), reinterpret_cast<uintptr_t>(memory.data())});
  }
  Segment segment(uint64_t address, uint32_t length) const { return {address, length, key}; }
  State state() const { return Nic::query(*queue_pair).state; }

  void connect(const Endpoint& peer, Attributes attributes, Time now) {
    attributes.destination_qp = Nic::number(*peer.queue_pair);
    attributes.path = {node.address, peer.node.address};
    must(nic.connect(*queue_pair, attributes, now));
  }

  support::Node& node;
  Nic& nic;
  std::vector<std::byte> memory;
  Key key;
  CompletionQueue sent{4096};
  CompletionQueue received{4096};
  QueuePair* queue_pair;
};

inline std::optional<Completion> take(CompletionQueue& queue) {
  if (queue.empty()) return std::nullopt;
  const Completion completion = queue.front();
  queue.pop();
  return completion;
}

}  // namespace verbena::engine
