#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/random.hpp"
#include "sim/fabric/appointments.hpp"
#include "sim/fabric/arrival_order.hpp"
#include "sim/fabric/frame_sizes.hpp"
#include "sim/fabric/pool.hpp"
#include "sim/fabric/port.hpp"
#include "sim/fabric/queue_sampler.hpp"
#include "sim/fabric/routes.hpp"
#include "sim/fabric/switch.hpp"
#include "sim/model/results.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// Running figures for the samples of a run.
struct Gauges {
  uint64_t payload_bytes = 0;
  uint64_t queued_bytes = 0;
  uint64_t peak_queue_bytes = 0;  ///< Whoever samples it resets it.
  uint32_t paused_ports = 0;
};

/// The links and the switches.
///
/// Frames are no events. Each waits in order on its link, until the node at the far end wakes and takes it.
class Network {
 public:
  Network(const Scenario& scenario, EventQueue& events);

  const Scenario& scenario() const { return scenario_; }
  const FrameSizes& sizes() const { return sizes_; }
  Routes& routes() { return routes_; }
  const Routes& routes() const { return routes_; }
  std::span<const Port> ports() const { return ports_; }
  Port& port(PortId id) { return ports_[id]; }
  Switch& switch_at(NodeId node) { return *switches_[node]; }
  const SharedBuffer& buffer(NodeId node) const { return switches_[node]->buffer(); }
  const PacketTotals& totals() const { return totals_; }
  Gauges& gauges() { return gauges_; }
  std::optional<QueueSampler>& queue_sampler() { return queue_sampler_; }
  ArrivalOrder& arrival_order() { return arrival_order_; }
  Random& marking_random() { return marking_random_; }

  Picoseconds now() const { return to_picoseconds(events_.now()); }
  Alarm make_alarm(NodeId node) { return {node, events_, wakes_}; }
  /// How far a node may run that wants to be `lead` ahead: through this nanosecond at least, but not to
  /// the next sample or failure.
  Picoseconds horizon(Picoseconds lead) const {
    return std::max(now() + kNanosecond,
                    std::min({now() + lead, to_picoseconds(events_.limit()), changes_.next()}));
  }

  /// A copy of the packet that lacks only its itinerary and destination port.
  Frame make_frame(const wire::Packet& packet, uint8_t priority);
  /// Puts a frame on the link. The port must be free at `start`.
  void transmit(Port& port, Frame frame, Picoseconds start);
  void transmit_pause(Port& port, uint8_t priority, bool pause, Picoseconds now);
  /// The packet as it has arrived. It lasts until consume().
  static const wire::Packet& unpack(Frame frame);
  void consume(Frame frame);
  [[gnu::noinline]] void drop(Frame frame, uint64_t PacketTotals::*cause);
  [[gnu::noinline]] void handle_pause_frame(Port& port, Frame frame);
  void note_overflow(const Port& entry) { first_overflow_ = first_overflow_.value_or(entry.id); }

  /// Carries out the scenario's next failure or repair.
  void set_failed(NodeId a, NodeId b, bool failed);
  /// Fills in the packets, ports and pauses, and adds warnings.
  void report(Results& results);

 private:
  SharedBuffer divide_buffer(NodeId node);
  [[gnu::noinline]] static void attach_payload(Cargo& cargo);
  /// Returns whether switches are to add to it.
  [[gnu::noinline]] bool attach_telemetry(Cargo& cargo) const;

  /// Carries what the port has just sent to the other end.
  static void propagate(Port& port, Frame frame);
  [[gnu::noinline]] static void announce(Port& port, Picoseconds arrival);
  [[gnu::noinline]] bool lost_on_link(Port& port, Frame frame);

  void set_paused(Port& port, uint16_t priorities, Picoseconds now);
  void reset_port(Port& port);
  void forget_itineraries();

  const Scenario& scenario_;
  EventQueue& events_;
  std::vector<Port> ports_;
  Routes routes_;
  Pool<Cargo> cargo_;
  Pool<Wake> wakes_;
  PacketTotals totals_;
  Gauges gauges_;
  bool telemetry_;
  Random marking_random_;
  Random loss_random_;
  std::optional<QueueSampler> queue_sampler_;
  FrameSizes sizes_;
  ArrivalOrder arrival_order_;
  Appointments changes_;                           ///< Failures and repairs.
  std::vector<std::unique_ptr<Switch>> switches_;  ///< By node; null for a host.

  std::vector<PauseEvent> pauses_;
  std::vector<std::string> warnings_;
  std::optional<PortId> first_overflow_;  ///< The ingress port whose headroom ran out first.
};

inline Frame Network::make_frame(const wire::Packet& packet, uint8_t priority) {
  Cargo& cargo = cargo_.take();
  cargo.packet = packet;
  if (packet.payload != nullptr) [[unlikely]] {
    attach_payload(cargo);
  }
  uint8_t flags = packet.congestion_experienced ? Frame::kMarked : 0;
  if ((telemetry_ || packet.telemetry != nullptr) && attach_telemetry(cargo))
    flags |= Frame::kCollectsTelemetry;
  ++totals_.sent;
  return {.cargo = &cargo,
          .bytes = sizes_.bytes(packet.opcode, packet.length),
          .priority = priority,
          .flags = flags};
}

inline void Network::transmit(Port& port, Frame frame, Picoseconds start) {
  port.free_at = start + port.serializer.time_for(frame.bytes);
  ++port.packets_sent;
  port.bytes_sent += frame.bytes;
  if (port.unreliable && lost_on_link(port, frame)) [[unlikely]] {
    return;
  }
  propagate(port, frame);
}

inline void Network::propagate(Port& port, Frame frame) {
  frame.time = port.free_at + port.delay;
  frame.entry = port.far_index;
  if (port.on_link.empty()) [[unlikely]] {
    announce(port, frame.time);
  }
  port.on_link.push(frame);
}

inline const wire::Packet& Network::unpack(Frame frame) {
  if ((frame.flags & Frame::kMarked) != 0) frame.cargo->packet.congestion_experienced = true;
  return frame.cargo->packet;
}

inline void Network::consume(Frame frame) {
  ++totals_.delivered;
  cargo_.give_back(*frame.cargo);
}

}  // namespace verbena::sim
