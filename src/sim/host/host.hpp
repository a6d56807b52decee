#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/engine/nic.hpp"
#include "sim/host/completions.hpp"
#include "sim/host/flow_tracer.hpp"
#include "sim/host/mac.hpp"
#include "sim/host/paths.hpp"
#include "sim/host/stalls.hpp"
#include "sim/host/transport.hpp"
#include "sim/host/virtual_function.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// What all hosts of a run share.
struct HostContext {
  Network& network;
  Transport transport;
  std::function<void()> after_callback;
  Appointments appointments;  ///< Of the actions that may concern any host.
  bool run_ahead = false;
  uint64_t open_queue_pairs = 0;
  std::vector<FlowSample> flow_trace;
};

/// Drives one engine::Nic from the fabric's events.
///
/// Whatever reaches a host within the delay of its links is on those links already. So once it is awake it
/// runs that far ahead of the event queue, with its state in the processor's cache and without events.
class Host final : public Machine, private engine::Host {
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
  void handle_route_change();

  /// Traces a flow that this host sends on the connection with that key.
  void begin_trace(uint32_t flow, const FlowKey& key);
  void end_trace(uint32_t flow) { tracer_.end(flow, present()); }
  FlowTracer& tracer() { return tracer_; }

  const engine::Counters& counters() const { return nic_.counters(); }
  ContextCache* context_cache() { return stalls_ ? &stalls_->cache() : nullptr; }

  /// From now on the host shares its ports, and does not run ahead.
  void attach(VirtualFunction& function) {
    function_ = &function;
    lead_ = 0;
  }
  Mac& mac() { return mac_; }
  void wake_at(Picoseconds time) { receiver_.alarm.set(std::max(time, network_.now())); }

 private:
  engine::Route route(wire::Qpn local, const wire::Path& path, wire::Qpn remote) override;
  std::unique_ptr<engine::congestion::Controller> make_controller(
      wire::Qpn local, const engine::Attributes& attributes) override;
  std::unique_ptr<engine::congestion::Receiver> make_receiver(wire::Qpn local,
                                                              const engine::Attributes& attributes) override;
  bool copy(void* to, const void* from, size_t bytes) override;
  void handle_completion_event(engine::CompletionQueue& queue) override;
  void handle_timeout(wire::Qpn queue_pair) override;
  void handle_state_touch(wire::Qpn queue_pair) override;

  /// The fabric's time, or the host's own if that is later.
  Picoseconds present() const { return std::max(now_, network_.now()); }
  void look_for_work();
  /// Nothing that is still unknown can concern the host before this time.
  Picoseconds horizon() const;
  const engine::congestion::Config& congestion_of(wire::Qpn local) const;
  /// Handles arrivals and sends in the order of their times, up to the horizon. Most hosts have one port,
  /// and with that count known the loops over ports cost nothing.
  template <size_t kCount>
  void advance(std::span<HostPort, kCount> ports);
  [[gnu::noinline]] void serve_stalls();
  [[gnu::noinline]] void deliver_completions();

  HostContext& context_;
  Network& network_;
  Picoseconds now_ = 0;
  Picoseconds due_ = kEndOfTime;       ///< When the NIC may next have work.
  Picoseconds lead_ = kEndOfTime / 2;  ///< How far it may run ahead.
  Receiver receiver_;
  Appointments appointments_;
  NodeId id_;
  bool in_handler_ = false;
  std::vector<std::function<void(const void*, size_t)>> write_watchers_;
  FlowTracer tracer_;
  Completions completions_;
  Paths paths_;
  std::map<wire::Qpn, const engine::congestion::Config*> own_congestion_;
  /// What the receivers' halves of one control on one port share.
  std::map<std::pair<uint32_t, std::string_view>, std::any> receivers_;
  engine::Nic nic_;
  Mac mac_;
  std::unique_ptr<Stalls> stalls_;
  VirtualFunction* function_ = nullptr;
};

}  // namespace verbena::sim
