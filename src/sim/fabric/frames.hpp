#pragma once

#include <cstdint>

#include "sim/fabric/frame.hpp"
#include "sim/fabric/frame_sizes.hpp"
#include "sim/fabric/pool.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// Makes frames of packets, and accounts for each until it is consumed or dropped.
class Frames {
 public:
  explicit Frames(const Scenario& scenario);

  const FrameSizes& sizes() const { return sizes_; }
  PacketTotals& totals() { return totals_; }
  const PacketTotals& totals() const { return totals_; }
  size_t in_flight() const { return buffers_.count_in_use(); }

  /// A copy of the packet that lacks only its source route and destination port.
  Frame make(const wire::Packet& packet, uint8_t priority) {
    PacketBuffer& buffer = buffers_.take();
    buffer.packet = packet;
    if (packet.payload != nullptr) [[unlikely]] {
      attach_payload(buffer);
    }
    uint8_t flags = packet.congestion_experienced ? Frame::kMarked : 0;
    if ((telemetry_ || packet.telemetry != nullptr) && attach_telemetry(buffer))
      flags |= Frame::kCollectsTelemetry;
    ++totals_.sent;
    return {.buffer = &buffer,
            .bytes = sizes_.bytes(packet.opcode, packet.length),
            .priority = priority,
            .flags = flags};
  }

  /// The packet as it has arrived. It lasts until consume().
  static const wire::Packet& unpack(Frame frame) {
    if ((frame.flags & Frame::kMarked) != 0) frame.buffer->packet.congestion_experienced = true;
    return frame.buffer->packet;
  }

  /// Cuts off the payload, if there is one, and gives the frame the first priority.
  void trim(Frame& frame);

  void consume(Frame frame) {
    ++totals_.delivered;
    buffers_.give_back(*frame.buffer);
  }
  [[gnu::noinline]] void drop(Frame frame, uint64_t PacketTotals::*cause);

 private:
  [[gnu::noinline]] static void attach_payload(PacketBuffer& buffer);
  /// Returns whether switches are to add to it.
  [[gnu::noinline]] bool attach_telemetry(PacketBuffer& buffer) const;

  Pool<PacketBuffer> buffers_;
  PacketTotals totals_;
  bool telemetry_;
  FrameSizes sizes_;
};

}  // namespace verbena::sim
