#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/random.hpp"
#include "sim/fabric/frames.hpp"
#include "sim/fabric/link_tap.hpp"
#include "sim/fabric/port_tracer.hpp"

namespace verbena::sim {

/// Running figures for the samples of a run.
struct Gauges {
  uint64_t payload_bytes = 0;
  uint64_t queued_bytes = 0;
  uint64_t peak_queue_bytes = 0;  ///< Whoever samples it resets it.
  uint32_t paused_ports = 0;
};

/// Every port, and what happens between the two of a link: delay, loss, PFC and failure.
///
/// Frames are no events. Each waits in order on its link, until the node at the far end wakes and takes it.
class Links {
 public:
  Links(const Scenario& scenario, Frames& frames, const Scheduler& scheduler, Random loss_random);

  std::span<Port> ports() { return ports_; }
  std::span<const Port> ports() const { return ports_; }
  std::optional<PortTracer>& tracer() { return tracer_; }
  Gauges& gauges() { return gauges_; }

  /// Puts a frame on the link. The port must be free at `start`.
  void transmit(Port& port, Frame frame, Picoseconds start) {
    port.free_at = start + port.serializer.time_for(frame.bytes);
    ++port.packets_sent;
    port.bytes_sent += frame.bytes;
    if (port.unusual && !passes(port, frame, start)) [[unlikely]] {
      return;
    }
    propagate(port, frame);
  }
  void transmit_pause(Port& port, uint8_t priority, bool pause, Picoseconds now);
  [[gnu::noinline]] void handle_pause_frame(Port& port, Frame frame);
  /// Drops a frame that was to leave by this port.
  [[gnu::noinline]] void drop(Port& port, Frame frame, uint64_t PacketTotals::*cause);

  /// A failure begins or ends. What is on the link is lost, and so is a pause.
  void set_failed(Port& port, bool failed, Picoseconds now);
  /// Moves the pauses and the trace into the results, and ends the capture.
  void report(Results& results);

 private:
  /// Carries what the port has just sent to the other end.
  static void propagate(Port& port, Frame frame) {
    frame.time = port.free_at + port.delay;
    frame.entry = port.far_index;
    if (port.on_link.empty()) [[unlikely]] {
      announce(port, frame.time);
    }
    port.on_link.push(frame);
  }
  [[gnu::noinline]] static void announce(Port& port, Picoseconds arrival);
  /// Shows the frame to whoever watches the port. False if the link loses it.
  [[gnu::noinline]] bool passes(Port& port, Frame frame, Picoseconds start);
  void set_paused(Port& port, uint16_t priorities, Picoseconds now);

  Frames& frames_;
  std::vector<Port> ports_;
  Gauges gauges_;
  Random loss_random_;
  std::vector<PauseEvent> pauses_;
  std::optional<PortTracer> tracer_;
  std::optional<LinkTap> tap_;
};

}  // namespace verbena::sim
