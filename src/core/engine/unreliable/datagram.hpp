#pragma once

#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

/// UD: one packet a message, each to its own destination.
class DatagramTransport final : public Transport, Sender {
 public:
  explicit DatagramTransport(QueuePair& queue_pair) : queue_pair_(queue_pair) {}

  void start_sending(Time /*now*/) override { next_psn_ = queue_pair_.attributes.send_psn; }
  void handle_send_posted(Time /*now*/) override { queue_next(); }
  void handle_packet(const wire::Packet& packet, Time now) override;
  void stop(Time /*now*/) override { unlink(); }
  void report_progress(Psn& send, Psn& /*receive*/) const override { send = next_psn_; }

 private:
  /// Waits for a turn on the transmit queue of the oldest request's destination.
  void queue_next();
  Turn take_turn(PacketSink& sink, Time now) override;
  Status send(const Work& work, PacketSink& sink);

  QueuePair& queue_pair_;
  Psn next_psn_;
};

}  // namespace verbena::engine
