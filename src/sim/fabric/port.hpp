#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "sim/fabric/alarm.hpp"
#include "sim/fabric/frame_queue.hpp"
#include "sim/fabric/shared_buffer.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// Link i has the ports 2i and 2i + 1.
using PortId = uint32_t;
inline constexpr PortId kNoPort = UINT32_MAX;

constexpr PortId opposite(PortId port) { return port ^ 1; }

/// A bit for each priority.
using PrioritySet = uint32_t;

constexpr PrioritySet only(uint32_t priority) { return PrioritySet{1} << priority; }

/// The priority to serve, of those that are ready: the first strict one, or else the next after `last`.
constexpr uint8_t arbitrate(PrioritySet ready, PrioritySet strict, uint8_t& last) {
  if ((ready & strict) != 0) return std::countr_zero(ready);
  if (ready == only(last)) return last;
  const PrioritySet later = ready & ~(only(last + 1) - 1);
  return last = std::countr_zero(later != 0 ? later : ready);
}

/// How long frames take on one link.
class Serializer {
 public:
  Serializer() = default;
  Serializer(Rate rate, uint32_t gap_bytes, bool whole_nanoseconds)
      : gap_bytes_(gap_bytes), tick_(whole_nanoseconds ? kNanosecond : 1) {
    const __uint128_t ticks = __uint128_t{uint64_t{8'000'000'000'000} / tick_} << kFractionBits;
    per_byte_ = static_cast<uint64_t>((ticks - 1) / rate.bits_per_second + 1);
  }

  Picoseconds time_for(uint32_t frame_bytes) const {
    return ((frame_bytes + gap_bytes_) * per_byte_ >> kFractionBits) * tick_;
  }
  uint32_t gap_bytes() const { return gap_bytes_; }
  /// Slows it as little as will make such a frame take time.
  void take_time_for(uint32_t frame_bytes) {
    per_byte_ = std::max(per_byte_, ((uint64_t{1} << kFractionBits) - 1) / (frame_bytes + gap_bytes_) + 1);
  }

 private:
  static constexpr int kFractionBits = 24;

  uint64_t per_byte_ = 0;  ///< In fractions of a tick.
  uint32_t gap_bytes_ = 0;
  uint32_t tick_ = 1;  ///< Times are rounded down to this many picoseconds.
};

struct Port;

/// How links tell a node that frames are coming.
struct Receiver {
  Alarm alarm;
  std::vector<Port*> senders;  ///< Whose links may have frames for it.
};

/// One end of a link. A host's port has no queues: the host pulls from its NIC when the port is free.
struct alignas(64) Port {
  struct Queue {
    uint64_t bytes = 0;
    FrameQueue frames;
  };

  // What a frame needs that finds the port idle.
  uint16_t waiting = 0;  ///< The queues that hold frames.
  uint16_t paused = 0;
  uint16_t far_index = 0;  ///< That of the other end.
  bool unusual = false;    ///< Down, lossy, traced or tapped.
  uint8_t last_served = 0;
  Picoseconds free_at = 0;
  Picoseconds delay = 0;
  uint64_t packets_sent = 0;
  Serializer serializer;
  uint64_t bytes_sent = 0;
  FrameQueue on_link;  ///< Sent, and not yet taken by the other end.
  Receiver* receiver = nullptr;
  bool announced = false;  ///< It is among the receiver's senders.

  // What a frame needs that has to wait.
  bool backlogged = false;            ///< It is on its switch's list of those.
  uint16_t pausing = 0;               ///< The priorities in which this end has told the other to stop.
  uint16_t discarding = 0;            ///< The priorities whose pause the watchdog has found too long.
  uint64_t queue_limit = UINT64_MAX;  ///< For each priority.
  uint64_t queued_bytes = 0;
  uint64_t peak_queue_bytes = 0;
  Allowance allowance;
  EcnThresholds ecn;
  std::array<IngressAccount, kPriorities> ingress;
  std::array<Queue, kPriorities> queues;

  PortId id = 0;
  NodeId node = 0;
  NodeId peer = 0;
  uint32_t index = 0;  ///< Among its node's ports.
  bool faces_host = false;
  bool traced = false;
  bool tapped = false;
  Rate rate;
  double loss = 0;
  uint32_t failures = 0;          ///< That are in force.
  uint32_t pause_frames_due = 0;  ///< On their way to this port.
  uint64_t packets_marked = 0;
  uint64_t packets_dropped = 0;
  uint64_t pauses_received = 0;
  Picoseconds paused_since = 0;
  Picoseconds paused_time = 0;

  PrioritySet ready() const { return waiting & ~paused; }
  Picoseconds next_departure() const { return ready() != 0 ? free_at : kEndOfTime; }
  bool up() const { return failures == 0; }
  void update_unusual() { unusual = !up() || loss > 0 || traced || tapped; }
  Picoseconds paused_time_until(Picoseconds time) const {
    return paused_time + (paused != 0 ? time - std::min(time, paused_since) : 0);
  }
};

}  // namespace verbena::sim
