#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/engine/nic.hpp"
#include "sim/host/paths.hpp"

namespace verbena::sim {

/// One of a host's ports, with the state of its transmit queues.
struct HostPort {
  Port* own = nullptr;
  Port* detour = nullptr;  ///< The port that last took a frame for it, since routes changed; else its own.
  Port* far_end = nullptr;
  uint32_t first_tx_queue = 0;
  uint8_t last_data = 0;
  uint8_t last_ack = 0;

  PrioritySet paused() const { return own->paused | detour->paused; }
  Picoseconds next_arrival() const { return far_end->on_link.first_time(); }
};

/// A host's media access control: it moves frames between the links and the engine. Whenever a port is
/// free, it pulls one packet from the best transmit queue that is not paused.
class Mac final : private engine::PacketSink {
 public:
  Mac(NodeId host, Network& network, engine::Nic& nic, Paths& paths, Receiver& receiver);

  std::span<HostPort> ports() { return ports_; }
  void handle_route_change();

  /// Readies the first link's frames for the calls that follow.
  void prefetch_arrivals();
  /// Its buffer is null if it was a PFC frame.
  Frame take_arrival(HostPort& port);
  void receive(Frame frame, Picoseconds now);

  /// Bit p is priority p's data, and bit 8 + p its acknowledgements.
  uint32_t ready_tx_queues(const HostPort& port) const;
  /// The port's next frame, if the engine has one. It lasts until the next call.
  const Frame* pull(HostPort& port, Time now);
  void launch(HostPort& port, Frame frame, Picoseconds now);
  /// The two halves of launch(), for a sender with paths of its own: where a frame from the transmit queues
  /// of `port` is to leave, and once it is addressed, sending it there.
  Port& exit_for(const HostPort& port, Frame frame, Paths& paths) const {
    return detours_ ? paths.exit_for(frame.buffer->packet, *port.own) : *port.own;
  }
  void send_by(HostPort& port, Port& exit, Frame frame, Picoseconds now) {
    &exit == port.own ? network_.links().transmit(exit, frame, now) : send_on_detour(port, exit, frame, now);
  }
  /// Sends a frame by each port that is free. Returns when the next may be due.
  template <size_t kCount>
  Picoseconds transmit(std::span<HostPort, kCount> ports, Picoseconds now);

 private:
  bool send(const wire::Packet& packet) override;
  [[gnu::noinline]] void send_on_detour(HostPort& port, Port& exit, Frame frame, Picoseconds now);
  [[gnu::noinline]] void skip_early_acknowledgement(wire::Packet& packet) const;

  Network& network_;
  engine::Nic& nic_;
  Paths& paths_;
  std::vector<HostPort> ports_;
  Frame pulled_;
  uint32_t first_port_ = 0;  ///< Rotates, for ports that send by another.
  PrioritySet strict_;
  uint32_t pausable_tx_queues_;
  uint64_t first_ack_bytes_;
  uint8_t pulled_priority_ = 0;
  bool sprays_;
  bool detours_ = false;  ///< Whether a frame may have to leave by another port than its transmit queue's.
};

inline constexpr ptrdiff_t kFramesPrefetched = 3;

/// The packet was written a round of the fabric ago, and has left the processor's nearer caches.
inline void prefetch(const PacketBuffer* buffer) {
  constexpr size_t kCacheLineBytes = 64;
  for (size_t offset = 0; offset < sizeof(PacketBuffer); offset += kCacheLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(buffer) + offset);
  }
}

inline void Mac::prefetch_arrivals() {
  FrameQueue& link = ports_[0].far_end->on_link;
  link.tidy();
  for (const Frame& frame : std::span(link.begin(), std::min(kFramesPrefetched, link.end() - link.begin())))
    prefetch(frame.buffer);
}

inline Frame Mac::take_arrival(HostPort& port) {
  FrameQueue& link = port.far_end->on_link;
  if (link.end() - link.begin() > kFramesPrefetched) prefetch(link.begin()[kFramesPrefetched].buffer);
  const Frame frame = link.pop();
  if (frame.buffer == nullptr) [[unlikely]] {
    network_.links().handle_pause_frame(network_.port(opposite(port.far_end->id)), frame);
  }
  return frame;
}

inline void Mac::receive(Frame frame, Picoseconds now) {
  const wire::Packet& packet = Frames::unpack(frame);
  network_.links().gauges().payload_bytes += packet.trimmed ? 0 : packet.length;
  if (sprays_) paths_.handle_answer(packet, to_time(now));
  nic_.handle_packet(packet, to_time(now));
  network_.frames().consume(frame);
}

inline uint32_t Mac::ready_tx_queues(const HostPort& port) const {
  const uint32_t paused = (port.paused() | port.paused() << kPriorities) & pausable_tx_queues_;
  return nic_.busy_tx_queues_from(engine::TxQueueId{port.first_tx_queue}) & (only(kTxQueuesPerPort) - 1) &
         ~paused;
}

inline const Frame* Mac::pull(HostPort& port, Time now) {
  room_packets = 1;
  while (const uint32_t ready = ready_tx_queues(port)) {
    const PrioritySet acknowledgements = ready >> kPriorities;
    const uint32_t tx_queue = acknowledgements != 0
                                  ? kPriorities + arbitrate(acknowledgements, strict_, port.last_ack)
                                  : arbitrate(ready, strict_, port.last_data);
    pulled_priority_ = tx_queue % kPriorities;
    nic_.transmit(engine::TxQueueId{port.first_tx_queue + tx_queue}, *this, now);
    if (room_packets == 0) return &pulled_;
  }
  return nullptr;
}

inline void Mac::launch(HostPort& port, Frame frame, Picoseconds now) {
  if (first_ack_bytes_ != 0) [[unlikely]] {
    skip_early_acknowledgement(frame.buffer->packet);
  }
  Port& exit = exit_for(port, frame, paths_);
  paths_.address(frame, exit, now);
  send_by(port, exit, frame, now);
}

template <size_t kCount>
Picoseconds Mac::transmit(std::span<HostPort, kCount> ports, Picoseconds now) {
  Picoseconds due = kEndOfTime;
  for (size_t step = 0, index = kCount == 1 ? 0 : first_port_; step < ports.size(); ++step) {
    HostPort& port = ports[index];
    if (++index == ports.size()) index = 0;
    if (const Frame* frame = port.own->free_at <= now ? pull(port, to_time(now)) : nullptr) {
      launch(port, *frame, now);
      first_port_ = index;
    }
    if (ready_tx_queues(port) != 0) due = std::min(due, port.own->free_at);
  }
  return due;
}

}  // namespace verbena::sim
