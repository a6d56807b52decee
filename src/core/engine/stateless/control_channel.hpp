#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/base/ring.hpp"
#include "core/engine/reliable/go_back_n.hpp"
#include "core/engine/stateless/resend_timer.hpp"
#include "core/engine/stateless/tokens.hpp"

namespace verbena::engine::stateless {

/// Carries messages between a client and the server's host software: in order, once each, by go-back-N.
/// Every packet also carries this end's Receipt.
class ControlChannel final : Sender, Timed {
 public:
  ControlChannel(QueuePair& queue_pair, const Route& route, wire::Opcode opcode, uint64_t token);

  Receipt receipt;  ///< Ours. The owner keeps all but next_message and gap.

  /// Gives the value that delivered() has once the peer has taken the message.
  uint64_t push(const Message& message);
  uint64_t delivered() const { return sequence_.acknowledged; }
  bool idle() const { return outbox_.empty(); }
  bool has_unsent() const { return sequence_.highest < outbox_.tail_position(); }

  /// Takes the peer's receipt. Nothing if the packet does not belong to this connection.
  std::optional<Receipt> handle_receipt(const wire::Packet& packet, Time now);
  /// The packet's message, if it is the next. It counts as delivered only after accept().
  std::optional<Message> offer(const wire::Packet& packet);
  void accept() { receipt.next_message = receipt.next_message + 1; }

  /// There is reason to try again, if it had given up on a silent peer.
  void rouse(Time now);
  /// Sends the last receipt, and leaves it to answer resends for a while.
  void stop(Time now);

 private:
  Turn take_turn(PacketSink& sink, Time now) override;
  void handle_timer(Time now) override;
  bool may_send() const;
  void go_back();
  wire::Packet make_packet(wire::Opcode opcode);

  QueuePair& queue_pair_;
  TxQueue& tx_queue_;
  wire::Opcode opcode_;
  bool owes_receipt_ = false;
  Ring<std::vector<std::byte>> outbox_;
  GoBackN sequence_;  ///< Of positions in the outbox.
  ResendTimer timer_;
};

}  // namespace verbena::engine::stateless
