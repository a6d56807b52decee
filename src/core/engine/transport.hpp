#pragma once

#include <algorithm>
#include <cstdint>

#include "core/engine/counters.hpp"
#include "core/engine/host.hpp"
#include "core/wire/hello.hpp"

namespace verbena::engine {

enum class Role : uint8_t {
  kStateful,
  kUnused,      ///< It has had nothing from its peer, which may yet hand its state over.
  kWouldServe,  ///< The same, and it waits to hear whether the peer can take its own state.
  kStateless,   ///< Either end of a stateless connection.
};

/// The protocol half of a queue pair. It exists from RTR until RESET, and is not called after stop().
class Transport {
 public:
  virtual ~Transport() = default;

  /// The queue pair reached RTS for the first time.
  virtual void start_sending(Time /*now*/) {}
  /// The send queue has work that may start.
  virtual void handle_send_posted(Time now) = 0;
  virtual void handle_receive_posted(Time /*now*/) {}
  /// Attributes changed, and the state may not have.
  virtual void handle_modified(Time /*now*/) {}
  /// The packet is well formed, and for this queue pair's service and from its peer.
  virtual void handle_packet(const wire::Packet& packet, Time now) = 0;
  /// The same for the first packet of a batch. It may take the next ones too, and gives how many it took.
  virtual size_t handle_batch(wire::Batch batch, Time now) {
    handle_packet(batch.front(), now);
    return 1;
  }
  virtual void handle_hello(const wire::Hello& /*hello*/, Time /*now*/) {}
  /// Gives up its turns, timers and share of device-wide pools. May be called from inside the others.
  virtual void stop(Time now) = 0;

  virtual Role role() const { return Role::kStateful; }
  /// The PSNs that a query shows.
  virtual void report_progress(Psn& /*send*/, Psn& /*receive*/) const {}
  virtual FlowState flow_state() const { return {}; }
};

/// The most payload that one burst carries now: whole packets, at least one.
inline uint32_t burst_room(const PacketSink& sink, uint32_t mtu) {
  // Longer bursts gain nothing, and keep other queue pairs waiting.
  constexpr uint32_t kMaxBurstBytes = 256 << 10;
  if (sink.room_packets == 1) return mtu;
  return std::clamp(std::min(sink.room_bytes, kMaxBurstBytes) / mtu, 1U, sink.room_packets) * mtu;
}

}  // namespace verbena::engine
