#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/result.hpp"
#include "core/base/time.hpp"
#include "core/engine/attributes.hpp"
#include "core/engine/config.hpp"
#include "core/engine/counters.hpp"
#include "core/engine/host.hpp"
#include "core/engine/memory.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

class QueuePair;
struct Device;

/// The RDMA transport, with no clock, socket or thread of its own. One caller at a time.
///
/// The driver feeds it with post_send(), handle_packet() and handle_timers(). After any of them, or a
/// modify(), it calls transmit() for each busy transmit queue that has room, and wakes again at
/// next_deadline(). Time must not run backwards. A refusal carries the errno that the verb's man page gives,
/// and the cause.
class Nic {
 public:
  Nic(const NicConfig& config, Host& host);
  ~Nic();
  Nic(const Nic&) = delete;
  Nic& operator=(const Nic&) = delete;

  /// One key serves as both the local and the remote one. Its top 24 bits index a table, from 1.
  Result<Key> register_region(const RegionSpec& spec);
  /// Keeps the key. Both refuse with EBUSY while a window is bound to the region.
  Result<> reregister_region(Key key, const RegionSpec& spec);
  Result<> deregister_region(Key key);
  Result<Key> allocate_window(Domain domain, WindowType type);
  Result<> deallocate_window(Key key);

  Result<QueuePair*> create_queue_pair(const QueuePairSpec& spec);
  /// Also drops its completions. An acknowledgement that it owes still leaves.
  void destroy_queue_pair(QueuePair& queue_pair, Time now);
  /// Applies the attributes that `mask` names, all or none.
  Result<> modify(QueuePair& queue_pair, const Attributes& attributes, uint32_t mask, Time now);
  /// From RESET to RTS in one step, with every attribute. For drivers that are not verbs programs.
  Result<> connect(QueuePair& queue_pair, const Attributes& attributes, Time now);
  /// A fault on cue: the error state, with the event that a broken NIC gives.
  void fail_queue_pair(QueuePair& queue_pair, Time now);
  Result<> attach_multicast(QueuePair& queue_pair, const wire::Address& group);
  Result<> detach_multicast(QueuePair& queue_pair, const wire::Address& group);

  static Qpn number(const QueuePair& queue_pair);
  static const QueuePairSpec& spec(const QueuePair& queue_pair);
  static Attributes query(const QueuePair& queue_pair);
  static const QueuePairCounters& counters(const QueuePair& queue_pair);
  static FlowState query_flow(const QueuePair& queue_pair);
  /// Send requests that are posted and not yet complete.
  static uint32_t sends_outstanding(const QueuePair& queue_pair);
  /// Its own, or the shared ones.
  static const ReceiveQueue& receives(QueuePair& queue_pair);
  /// How many READs and atomics its peer takes at once. Nothing unless the peer has said hello.
  static std::optional<uint8_t> peer_responder_resources(const QueuePair& queue_pair);
  std::vector<QueuePair*> queue_pairs();

  /// What post_send() would refuse, a full queue aside. For posting a batch all or none.
  static Result<> check_send(const QueuePair& queue_pair, const SendRequest& request);
  Result<> post_send(QueuePair& queue_pair, const SendRequest& request, Time now);
  Result<> post_receive(QueuePair& queue_pair, const ReceiveRequest& request, Time now);

  /// Takes any packet or burst, however malformed.
  void handle_batch(wire::Batch batch, Time now);
  void handle_packet(const wire::Packet& packet, Time now) { handle_batch({&packet, 1}, now); }
  void handle_timers(Time now);
  /// May be early, never late. kNever if nothing waits.
  Time next_deadline() const;

  void configure_tx_queue(TxQueueId tx_queue, const TxQueueConfig& config);
  /// The transmit queues that may have packets. The list lasts until the next call of this function.
  std::span<const TxQueueId> busy_tx_queues();
  /// The same as bits, from this transmit queue to the next multiple of 64. A transmit() that sends nothing
  /// clears one.
  uint64_t busy_tx_queues_from(TxQueueId first) const;
  /// Whether transmit() may have anything for the transmit queue, and whether that is more than ACKs and
  /// NAKs.
  bool has_packets(TxQueueId tx_queue) const;
  bool has_data(TxQueueId tx_queue) const;
  /// Fills the sink with the transmit queue's ACKs and NAKs, then with bursts from its queue pairs in turn.
  void transmit(TxQueueId tx_queue, PacketSink& sink, Time now);
  /// A round is over when all that the transmit queue had to send at its start has had a turn.
  void start_round(TxQueueId tx_queue);
  bool round_is_over(TxQueueId tx_queue) const;

  /// What the packet path keeps for RC connections, without their queues and what is in flight.
  size_t connection_state_bytes() const;
  const Counters& counters() const;
  const NicConfig& config() const;

 private:
  std::unique_ptr<Device> device_;
};

}  // namespace verbena::engine
