#pragma once

#include <array>
#include <deque>
#include <unordered_map>
#include <vector>

#include "hosted/exchange/exchange.hpp"
#include "sim/host/mac.hpp"

namespace verbena::hosted {

/// Sends the packets of a host's programs, each at its time or as soon after as the port allows. It shares
/// the ports with the host's own NIC packet by packet, and keeps the record of each queue pair.
class Egress {
 public:
  Egress(sim::NodeId host, sim::Network& network, sim::Mac& mac);

  /// For a path with the priority that it will use.
  engine::Route route(const wire::Path& path, uint32_t peer_features);
  Rate line_rate(const wire::Path& path) { return paths_.port_for(paths_.key(kScratch, path)).rate; }

  /// `entry` is the program's index in the scenario.
  void add(Record& record, uint32_t slot, uint32_t entry);
  void note_arrival(const wire::Packet& packet, Picoseconds time);
  /// How the port stands for a process whose turn begins.
  PortState state_for(size_t port, uint32_t slot) const;

  /// Sends by each free port. With `yields`, not where the host's own NIC has the better claim.
  void transmit(bool yields);
  Picoseconds next_departure() const;

  const std::vector<sim::QueuePairResult>& queue_pairs() const { return queue_pairs_; }
  /// Their flows are indices in queue_pairs().
  const std::vector<sim::FlowSample>& samples() const { return samples_; }

 private:
  /// sim::Paths keeps a table by queue-pair number, so it is given small ones: this, and each record's
  /// from 1.
  static constexpr wire::Qpn kScratch{0};

  struct Waiting {
    sim::Frame frame;  ///< Its time is when it may leave.
    uint32_t slot;
    uint32_t record;
  };

  struct Queues {
    std::array<std::deque<Waiting>, sim::kTxQueuesPerPort> tx_queues;
    uint32_t occupied = 0;
    uint8_t last_data = 0;
    uint8_t last_ack = 0;
    Picoseconds freed_at = kEndOfTime;  ///< After its own last frame.
  };

  uint32_t record_of(const wire::Packet& packet, uint32_t entry, Picoseconds time);
  void count(uint32_t record, const wire::Packet& packet, Picoseconds time);
  /// Those that hold a frame and are not paused.
  uint32_t open_tx_queues(size_t port) const;
  uint32_t rank(uint32_t tx_queues) const;
  void launch(size_t port, uint32_t tx_queue);

  sim::NodeId host_;
  sim::Network& network_;
  sim::Mac& mac_;
  sim::Paths paths_;
  sim::PrioritySet strict_;
  std::vector<Queues> queues_;

  std::unordered_map<uint64_t, uint32_t> records_;  ///< By queue pair and peer.
  std::vector<sim::QueuePairResult> queue_pairs_;
  std::vector<std::optional<wire::Psn>> newest_requests_;
  std::vector<sim::FlowSample> samples_;
};

/// With the program's priority, unless its traffic class names one.
wire::Path in_priority(wire::Path path, const sim::Program& program);
/// The transmit queues that a pause holds back.
uint32_t pausable_tx_queues(const sim::Scenario& scenario);

}  // namespace verbena::hosted
