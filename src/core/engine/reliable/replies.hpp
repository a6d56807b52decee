#pragma once

#include <cstdint>
#include <optional>

#include "core/base/ring.hpp"
#include "core/engine/congestion/controller.hpp"
#include "core/engine/placement.hpp"
#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

/// Sends what an RC responder owes, in PSN order: an ACK that overtook a READ's response would tell the
/// requester that the response was lost.
class Replies final : Sender, Timed {
 public:
  struct Reply {
    wire::Opcode opcode = wire::Opcode::kAcknowledge;  ///< kReadResponseFirst stands for a whole response.
    wire::Syndrome syndrome = wire::Syndrome::kAck;
    bool replaceable = false;          ///< A later one of its kind says all that this one does.
    Outcome failure = Outcome::kDone;  ///< Otherwise the queue pair fails once this has left.
    Psn psn;
    uint32_t msn = 0;
    std::array<uint64_t, 4> words{};
    Segment source;  ///< What is left of a READ.
    // What an acknowledgement echoes, while it waits behind responses.
    bool marked = false;
    bool trimmed = false;
  };

  Replies(QueuePair& queue_pair, const Route& route);

  /// An acknowledgement of any kind. It echoes the congestion data of `request`.
  void acknowledge(const Reply& reply, const wire::Packet& request, Time now);
  /// A READ's response. One that is asked for again goes before those with later PSNs.
  void respond(const Reply& reply);
  /// No later reply replaces the last one.
  void keep_last();
  /// From the first CNP on, responses are paced.
  void handle_notification(Time now);
  bool full() const;
  void stop();
  TxQueue& ack_tx_queue() const { return ack_tx_queue_; }

 private:
  Turn take_turn(PacketSink& sink, Time now) override;
  void handle_timer(Time now) override;
  Turn send_response(Reply& reply, PacketSink& sink, Time now);
  void fill(wire::Packet& packet, const Reply& reply) const;
  bool may_replace(const Reply& reply) const {
    return reply.replaceable && queue_pair_.device.config.coalesce_acks;
  }
  Psn end_of(const Reply& reply) const;

  QueuePair& queue_pair_;
  TxQueue& tx_queue_;
  TxQueue& ack_tx_queue_;
  Ring<Reply> waiting_;
  std::unique_ptr<congestion::Controller> pacer_;
  uint64_t replaceable_position_ = UINT64_MAX;  ///< Of our last packet in the transmit queue's control queue.
};

}  // namespace verbena::engine
