#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "core/channel/session.hpp"
#include "core/engine/receive_queue.hpp"
#include "sim/workloads/channels/host_buffers.hpp"
#include "sim/workloads/channels/messenger.hpp"

namespace verbena::sim {

class Station;

/// Drives one channel::Session on a simulated NIC, as libverbena's Peer does on a verbs device.
class StationLink final : public channel::Driver {
 public:
  StationLink(Station& station, engine::QueuePair& queue_pair, channel::Side side);

  /// Opens a channel, which `other`, the far end, will deliver under the same number.
  Result<channel::ChannelId> open(uint32_t number, channel::Share share, StationLink& other);
  void send(channel::ChannelId id, std::span<std::byte> message);
  void handled(channel::ChannelId id, const Request& request);

  void request_transmit() override;
  channel::Session& session() { return session_; }
  bool awaits_transmit = false;  ///< The station's.

 private:
  void post(const channel::Post& post) override;
  void finish(channel::Parcel& parcel, bool) override { spare_parcels_.push_back(&parcel); }
  void* handle_open(channel::ChannelId id, channel::Share) override { return &numbers_.at(id); }
  void handle_close(void*) override {}
  void deliver(void* owner, std::span<const std::byte> payload) override;
  Result<channel::Landing> allocate_landing(uint32_t size) override;
  void deliver(void* owner, const channel::Landing& landing) override;
  void release(const channel::Landing& landing) override;
  /// Every message goes straight to the handler's queue.
  bool has_untaken(void*) override { return false; }

  Station& station_;
  engine::QueuePair& queue_pair_;
  std::vector<std::byte> frame_memory_;
  std::deque<channel::Parcel> parcels_;
  std::vector<channel::Parcel*> spare_parcels_;
  std::unordered_map<channel::ChannelId, uint32_t> numbers_;
  channel::Session session_;
};

/// A simulated host's endpoint: its credit pool, shared receive queue and poller. They take no time.
class Station {
 public:
  struct Settings {
    channel::ScheduleSettings schedule;
    channel::CreditSettings credits;
    uint32_t receive_buffers = 0;
    /// A receive is posted again when its messages are handled, not at once.
    bool bounded_ring = false;
    MemorySystem* memory = nullptr;
  };

  Station(Cluster& cluster, NodeId host, const Settings& settings,
          std::function<void(const Request&)> receiver);

  /// Gives this station's end of a new connection, and the server's.
  Result<std::pair<StationLink*, StationLink*>> connect(Station& server);
  /// Call after using its links.
  void flush();

 private:
  friend class StationLink;

  Endpoint endpoint();
  StationLink& add_link(engine::QueuePair& queue_pair, channel::Side side);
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
  std::unordered_map<wire::Qpn, StationLink> links_;
  std::vector<StationLink*> to_transmit_;
  std::vector<Request> delivered_;
  Time wake_ = kNever;
};

}  // namespace verbena::sim
