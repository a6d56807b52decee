#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "core/engine/work.hpp"
#include "core/wire/packet.hpp"

namespace verbena::engine {

class CompletionQueue;
struct Attributes;
namespace congestion {
class Controller;
class Receiver;
}  // namespace congestion

/// A way out that fills up or pauses by itself: a peer's ring, a peer's socket, a priority on a port.
/// The driver numbers them, from 0 and without large gaps.
enum class TxQueueId : uint32_t {};

struct TxQueueConfig {
  /// What all RC queue pairs of the transmit queue together may have unacknowledged, READ responses included,
  /// so that they do not overrun the receiver's buffer. 0 sets no limit.
  uint64_t window_bytes = 0;
  /// What each packet takes of that window besides its payload.
  uint32_t packet_overhead = 0;
  /// A queue pair's turn goes on to its next message until it has sent this many packets. Those that make a
  /// wire::Batch share their bookkeeping and an acknowledgement, and a link can pack them.
  uint32_t batch_packets = 1;
  /// After a time-out, go-back-N resends only the oldest packet and the newest, and waits longer. For a
  /// transmit queue to a buffer whose reader may only be slow: copies of a whole window would keep it from
  /// ever catching up.
  bool probes_after_timeout = false;
};

struct Route {
  TxQueueId tx_queue{};
  TxQueueId ack_tx_queue{};  ///< For ACKs and NAKs. Live, the same as `tx_queue`.
  /// The peer's wire::Feature bits, if the driver knows them. Otherwise the queue pair sends a hello.
  std::optional<uint32_t> peer_features;
  /// The round trip that is assumed until one has been measured.
  Duration round_trip = std::chrono::milliseconds(1);
  /// By how much one packet may overtake another. Zero if they all take one path.
  Duration reordering{0};
};

/// Takes the packets of one transmit queue.
class PacketSink {
 public:
  /// The largest burst that send() takes now. With room for one packet there must be room for an MTU of
  /// bytes. The engine stops at 0 packets. send() keeps both up to date. With packets and no bytes, it
  /// takes only ACKs and NAKs.
  uint32_t room_packets = 0;
  uint32_t room_bytes = UINT32_MAX;

  /// Must not call the Nic. False if the payload, which may be the application's memory, cannot be read;
  /// nothing is sent then.
  virtual bool send(const wire::Packet& packet) = 0;
  /// The same for as much of a batch as has room and can be read. Gives how many packets that was.
  virtual size_t send_batch(wire::Batch batch) {
    size_t sent = 0;
    while (sent < batch.size() && (sent == 0 || (room_packets != 0 && room_bytes != 0)) && send(batch[sent]))
      ++sent;
    return sent;
  }

 protected:
  ~PacketSink() = default;
};

/// The values are those of ibv_event_type.
enum class EventType : uint8_t {
  kCompletionQueueError = 0,
  kQueuePairFatal = 1,
  kQueuePairRequestError = 2,
  kQueuePairAccessError = 3,
  kCommunicationEstablished = 4,
  kSendQueueDrained = 5,
  kSharedQueueLimit = 15,
  kLastReceiveReached = 16,
};

/// Why a peer has not answered.
enum class PeerSilence : uint8_t {
  kUnexplained,  ///< As far as anybody knows, the queue pair is gone or the network lost the packets.
  kBehind,       ///< It is alive, and may not have come to the packets yet.
  kOverrun,      ///< It is alive, and packets were dropped while one end was not running.
};

/// What the engine needs from the world. It calls these from inside Nic's functions, so they must not call
/// the Nic back, except that route() may call Nic::configure_tx_queue. The defaults suit trusted memory.
class Host {
 public:
  /// Asked when a queue pair connects, and for each datagram.
  virtual Route route(Qpn local, const wire::Path& path, Qpn remote) = 0;
  /// Asked when an RC queue pair becomes ready to send. Null: no congestion control.
  virtual std::unique_ptr<congestion::Controller> make_controller(Qpn local, const Attributes& attributes);
  /// Asked when a packet first brings a demand for the receiver's half of a control.
  virtual std::unique_ptr<congestion::Receiver> make_receiver(Qpn local, const Attributes& attributes);
  /// Asked at a time-out. The packets left at `sent_at` or later, and nothing has been sent or heard since
  /// `quiet_since` that concerns the oldest. Only kUnexplained uses up a retry.
  virtual PeerSilence judge_silence(const wire::Path& /*path*/, Qpn /*remote*/, Time /*sent_at*/,
                                    Time /*quiet_since*/) {
    return PeerSilence::kUnexplained;
  }

  /// Every access to application memory is one of these three, or a PacketSink's. Each reports a fault by
  /// returning false or nothing. A program that watches the last byte of a copy must find the rest in place.
  virtual bool copy(void* to, const void* from, size_t bytes);
  virtual std::optional<uint64_t> fetch_add(uint64_t* target, uint64_t addend);
  virtual std::optional<uint64_t> compare_swap(uint64_t* target, uint64_t expected, uint64_t desired);

  /// An armed completion queue got a completion.
  virtual void handle_completion_event(CompletionQueue& /*queue*/) {}
  /// `owner` is that of the queue pair, completion queue or shared receive queue.
  virtual void handle_event(EventType /*type*/, void* /*owner*/) {}
  /// A datagram for QP1 that is not a hello.
  virtual void handle_management_datagram(const wire::Packet& /*packet*/) {}
  /// A packet of this queue pair vanished, without a NAK for it alone, and is resent.
  virtual void handle_timeout(Qpn /*queue_pair*/) {}
  /// The NIC used this queue pair's context to send or receive a packet.
  virtual void handle_state_touch(Qpn /*queue_pair*/) {}
  /// Why a request failed or a packet was refused, with the values.
  virtual void explain(Qpn /*queue_pair*/, std::string_view /*cause*/) {}

 protected:
  ~Host() = default;
};

}  // namespace verbena::engine
