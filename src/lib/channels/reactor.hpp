#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "core/channel/credits.hpp"
#include "lib/channels/device.hpp"
#include "lib/channels/peer.hpp"
#include "lib/verbs/cm.hpp"

namespace verbena::lib {

/// An endpoint's device and peers: takes completions, rdma_cm events and timers to the peer that they are
/// for. Only the thread that holds the endpoint's lock may call it, and calls transmit() before it lets go.
class Reactor {
 public:
  Reactor(ProgressEngine& progress, verbs::EventChannel events);

  channel::CreditPool& credits() { return credits_; }
  /// Null until a connection or open_device() has chosen one. It then stays.
  Device* device() const { return device_.get(); }
  /// The machine's first device, unless one is chosen already.
  Result<Device*> open_device();
  int cm_descriptor() const { return events_->fd; }
  std::vector<std::shared_ptr<Peer>> live_peers() const;

  Result<uint16_t> listen(const std::string& address, uint16_t port);
  Result<std::shared_ptr<Peer>> connect(sockaddr_storage address, Duration timeout);
  /// Refuses connections from now on, in both directions.
  void stop_connecting();
  /// Every peer must have ended.
  void destroy_peers();

  /// Handles a batch of completions, and the timers. False if there were no completions.
  bool poll(Time now);
  void handle_cm_events(Time now);
  Time next_deadline() const { return std::min(next_timer_, credits_.next_deadline()); }
  /// True if a peer has more than it may post yet.
  bool transmit();

  // For peers.
  void request_transmit(Peer& peer);
  void review_timers() { next_timer_ = {}; }
  uint64_t open_rendezvous = 0;  ///< Large messages that are being written here.

 private:
  struct Entry {
    std::shared_ptr<Peer> peer;
    Time destroy_at = kNever;
  };

  Result<Device*> use_device(ibv_context* context);
  Result<> attach(Peer& peer, channel::Side side, Time now);
  Peer& add_peer(verbs::Identifier identifier, const sockaddr* address);
  void handle_request(const verbs::CmEvent& event, Time now);
  Result<> handle_peer_event(Peer& peer, const verbs::CmEvent& event, Time now);
  void handle_completion(const ibv_wc& completion, Time now);
  void handle_timers(Time now);
  void fail_all(const Error& error);

  ProgressEngine& progress_;
  verbs::EventChannel events_;
  std::unique_ptr<Device> device_;
  channel::CreditPool credits_;
  std::vector<verbs::Identifier> listeners_;
  std::vector<Entry> peers_;
  std::unordered_map<uint32_t, Peer*> by_queue_pair_;
  std::vector<Peer*> to_transmit_;
  Time next_timer_ = kNever;
  bool stopped_ = false;
};

}  // namespace verbena::lib
