#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/engine/host.hpp"
#include "sim/fabric/network.hpp"

namespace verbena::sim {

/// Each port gives the NIC this many transmit queues: one for the data of each priority, then one for the
/// acknowledgements of each.
inline constexpr uint32_t kTxQueuesPerPort = 2 * kPriorities;

/// How the packets of a host's queue pairs go: by which port and transmit queues, and through which switches.
class Paths {
 public:
  Paths(NodeId host, Network& network) : network_(network), host_(host) {}

  void open(wire::Qpn local, const wire::Path& path, uint16_t destination_port, uint32_t peer_features);
  void close(wire::Qpn local) { entry(local) = {}; }

  engine::Route route(wire::Qpn local, const wire::Path& path);
  FlowKey key(wire::Qpn local, const wire::Path& path);
  /// The host must have one.
  const Port& port_for(const FlowKey& key);

  /// `home` while it still leads to the packet's destination, else a port that does.
  Port& exit_for(const wire::Packet& packet, Port& home);

  /// Gives a frame that leaves by `port` what it needs besides its packet.
  void address(Frame& frame, const Port& port, Picoseconds now) {
    const size_t index = raw(frame.buffer->packet.source_qp);
    if (index >= entries_.size() || entries_[index].epoch != network_.routes().epoch()) [[unlikely]] {
      return look_up(frame, port, to_time(now));
    }
    frame.source_route = entries_[index].source_route;
    frame.buffer->destination_port = entries_[index].destination_port;
  }

  /// Tells the balancing at this host what became of a packet.
  void handle_answer(const wire::Packet& packet, Time now);
  void handle_timeout(wire::Qpn local, Time now);

 private:
  struct Entry {
    SourceRoute source_route;
    uint32_t epoch = 0;  ///< Of the routes that the source route follows.
    uint16_t destination_port = kRocePort;
    /// Set while the queue pair is connected. A stateless server asks for it with each packet.
    std::unique_ptr<engine::Route> route;
    std::unique_ptr<EntropySource> entropy;  ///< Made for its first data packet, if hosts balance.
  };

  Entry& entry(wire::Qpn local);
  engine::Route find_route(wire::Qpn local, const wire::Path& path, uint32_t peer_features);
  EntropySource* entropy_of(wire::Qpn local);
  [[gnu::noinline]] void look_up(Frame& frame, const Port& port, Time now);

  Network& network_;
  std::vector<Entry> entries_;  ///< By queue pair number.
  NodeId host_;
};

}  // namespace verbena::sim
