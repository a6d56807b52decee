#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/engine/nic.hpp"
#include "sim/fabric/network.hpp"
#include "sim/host/stalls.hpp"
#include "sim/host/transport.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// What all hosts of a run share.
struct HostContext {
  Network& network;
  Transport transport;
  std::function<void()> after_callback;
  Appointments appointments;  ///< Of the actions that may concern any host.
  bool run_ahead = false;
};

/// Drives one engine::Nic from the fabric's events.
///
/// Each port gives the NIC sixteen lanes: one for the data and one for the acknowledgements of each priority.
/// Whenever the port is free, the host pulls one packet from the best lane that is not paused.
///
/// Whatever reaches a host within the delay of its links is on those links already. So once it is awake it
/// runs that far ahead of the event queue, with its state in the processor's cache and without events.
class Host final : public Machine, private engine::Host, private engine::PacketSink {
 public:
  Host(NodeId id, HostContext& context);

  NodeId id() const override { return id_; }
  engine::Nic& nic() override;
  engine::CompletionQueue& make_completion_queue(CompletionHandler handler) override;
  Result<> connect(engine::QueuePair& queue_pair, const Peer& peer) override;
  void close(engine::QueuePair& queue_pair) override;
  void watch_writes(std::function<void(const void*, size_t)> watcher) override;

  void handle_wake(Wake& wake);
  /// Of the actions that concern this host alone.
  Appointments& appointments() { return appointments_; }
  /// Moves the lanes of ports that are down to one that is up, and back.
  void handle_route_change();

  const engine::Counters& counters() const { return nic_.counters(); }
  const ContextCache* context_cache() const { return stalls_ ? &stalls_->cache : nullptr; }

 private:
  static constexpr uint32_t kLanesPerPort = 2 * kPriorities;

  /// The lanes of one port. Bit p of a set is priority p's data, and bit 8 + p its acknowledgements.
  struct Outlet {
    Port* carrier = nullptr;  ///< The port itself, while it is up.
    Port* far_end = nullptr;
    uint32_t first_lane = 0;
    uint8_t last_data = 0;
    uint8_t last_ack = 0;
    HeldFrames held;

    Picoseconds next_arrival() const { return far_end->on_link.first_time(); }
  };

  /// What a connection's frames need besides the packet.
  struct Way {
    Itinerary itinerary;
    uint32_t epoch = 0;  ///< Of the routes that the itinerary follows.
    uint16_t destination_port = kRocePort;
    /// Set while the queue pair is connected. A stateless server asks for it with each packet.
    std::optional<engine::Route> route;
  };

  struct Listener {
    explicit Listener(CompletionHandler given) : queue(UINT32_MAX, this), handler(std::move(given)) {}

    engine::CompletionQueue queue;
    CompletionHandler handler;
  };

  engine::Route route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) override;
  std::unique_ptr<engine::congestion::Controller> make_controller(wire::Qpn local,
                                                                  const wire::Path& path) override;
  bool copy(void* to, const void* from, size_t bytes) override;
  void handle_completion_event(engine::CompletionQueue& queue) override;
  void handle_state_touch(wire::Qpn queue_pair) override;
  bool send(const wire::Packet& packet) override;

  Way& way_of(wire::Qpn queue_pair);
  FlowKey flow_key(wire::Qpn local, const wire::Path& path);
  engine::Route find_route(wire::Qpn local, const wire::Path& path, uint32_t peer_features);
  Outlet& outlet_for(const FlowKey& key);
  [[gnu::cold, gnu::noinline]] void find_itinerary(const Port& port, const wire::Packet& packet);
  [[gnu::noinline]] void skip_early_acknowledgement(wire::Packet& packet) const;
  /// The fabric's time, or the host's own if that is later.
  Picoseconds present() const { return std::max(now_, network_.now()); }
  void look_for_work();

  /// Nothing that is still unknown can concern the host before this time.
  Picoseconds horizon() const;
  /// Handles arrivals and sends in the order of their times, up to the horizon. Most hosts have one outlet,
  /// and with that count known the loops over outlets cost nothing.
  template <size_t kCount>
  void advance(std::span<Outlet, kCount> outlets);
  template <size_t kCount>
  void serve(std::span<Outlet, kCount> outlets);
  /// Its cargo is null if it was a PFC frame.
  Frame take_arrival(Outlet& inlet);
  void receive(Frame frame);
  [[gnu::noinline]] void deliver_completions();
  uint32_t ready_lanes(const Outlet& outlet) const;
  /// Leaves the outlet's next frame in `pulled_`, if the NIC has one.
  bool pull(Outlet& outlet, Time now);
  void launch(Outlet& outlet, Frame frame);
  Picoseconds next_work() const;

  [[gnu::noinline]] void advance_with_stalls();
  void serve_with_stalls();
  void show_completions();
  void transmit_with_stalls(Outlet& outlet);
  Picoseconds next_work_with_stalls() const;

  HostContext& context_;
  Network& network_;
  Picoseconds now_ = 0;
  Picoseconds due_ = kEndOfTime;  ///< When the NIC may next have work.
  Picoseconds shortest_delay_ = kEndOfTime / 2;
  Receiver receiver_;
  Appointments appointments_;
  std::vector<Outlet> outlets_;
  std::vector<Listener*> notified_;
  std::unique_ptr<Stalls> stalls_;
  Frame pulled_;
  NodeId id_;
  uint32_t first_outlet_ = 0;  ///< Rotates, for outlets that share a carrier.
  PrioritySet strict_;
  uint32_t pausable_lanes_;
  uint64_t first_ack_bytes_;
  uint8_t pulled_priority_ = 0;
  bool serving_ = false;

  std::vector<Way> ways_;  ///< By queue pair number.
  std::vector<std::function<void(const void*, size_t)>> write_watchers_;
  std::deque<Listener> listeners_;
  engine::Nic nic_;
};

}  // namespace verbena::sim
