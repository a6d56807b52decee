#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "core/channel/session.hpp"
#include "core/engine/receive_queue.hpp"
#include "sim/workloads/channels/host_buffers.hpp"
#include "sim/workloads/channels/messenger.hpp"

namespace verbena::sim {

class ChannelEndpoint;

/// Drives one channel::Session on a simulated NIC, as libverbena's Peer does on a verbs device.
class ChannelPeer final : public channel::Driver {
 public:
  ChannelPeer(ChannelEndpoint& endpoint, engine::QueuePair& queue_pair, channel::Side side);

  /// Opens a channel, which `other`, the far end, will deliver under the same number.
  Result<channel::ChannelId> open(uint32_t number, channel::Share share, ChannelPeer& other);
  void send(channel::ChannelId id, std::span<std::byte> message);
  void handled(channel::ChannelId id, const Request& request);

  void request_transmit() override;
  channel::Session& session() { return session_; }
  bool awaits_transmit = false;  ///< The endpoint's.

 private:
  void post(const channel::Post& post) override;
  void finish(channel::Submission& submission, bool) override { spare_submissions_.push_back(&submission); }
  void* handle_open(channel::ChannelId id, channel::Share) override { return &numbers_.at(id); }
  void handle_close(void*) override {}
  void deliver(void* owner, std::span<const std::byte> payload) override;
  Result<channel::RendezvousBuffer> allocate_rendezvous(uint32_t size) override;
  void deliver(void* owner, const channel::RendezvousBuffer& target) override;
  void release(const channel::RendezvousBuffer& target) override;
  /// Every message goes straight to the handler's queue.
  bool has_untaken(void*) override { return false; }

  ChannelEndpoint& endpoint_;
  engine::QueuePair& queue_pair_;
  std::vector<std::byte> frame_memory_;
  std::deque<channel::Submission> submissions_;
  std::vector<channel::Submission*> spare_submissions_;
  std::unordered_map<channel::ChannelId, uint32_t> numbers_;
  channel::Session session_;
};

/// A simulated host's endpoint: its credit pool, shared receive queue and poller. They take no time.
class ChannelEndpoint {
 public:
  struct Settings {
    channel::ScheduleSettings schedule;
    channel::CreditSettings credits;
    uint32_t receive_buffers = 0;
    /// A receive is posted again when its messages are handled, not at once.
    bool bounded_ring = false;
    MemorySystem* memory = nullptr;
  };

  ChannelEndpoint(Cluster& cluster, NodeId host, const Settings& settings,
                  std::function<void(const Request&)> receiver);

  /// Gives this endpoint's end of a new connection, and the server's.
  Result<std::pair<ChannelPeer*, ChannelPeer*>> connect(ChannelEndpoint& server);
  /// Call after using its links.
  void flush();

 private:
  friend class ChannelPeer;

  Endpoint endpoint();
  ChannelPeer& add_link(engine::QueuePair& queue_pair, channel::Side side);
  void post_receive();
  void release(HostBuffer& buffer);
  void handle_completion(const engine::Completion& completion);

  Cluster& cluster_;
  Machine& machine_;
  Settings settings_;
  std::function<void(const Request&)> receiver_;
  wire::Key all_memory_;
  engine::CompletionQueue& completions_;
  engine::ReceiveQueue receives_;
  HostBuffers buffers_;
  HostBuffer* open_frame_ = nullptr;
  channel::CreditPool credits_;
  std::unordered_map<wire::Qpn, ChannelPeer> links_;
  std::vector<ChannelPeer*> to_transmit_;
  std::vector<Request> delivered_;
  Time wake_ = kNever;
};

}  // namespace verbena::sim
