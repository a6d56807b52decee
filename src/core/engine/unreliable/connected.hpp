#pragma once

#include "core/engine/placement.hpp"
#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

/// UC: a request is complete when it has left, and a message that loses a packet is lost whole.
class UnreliableConnection final : public Transport, Sender {
 public:
  explicit UnreliableConnection(QueuePair& queue_pair);

  void start_sending(Time /*now*/) override { next_psn_ = queue_pair_.attributes.send_psn; }
  void handle_send_posted(Time /*now*/) override { tx_queue_.wake(*this); }
  void handle_packet(const wire::Packet& packet, Time now) override;
  void stop(Time now) override;
  void report_progress(Psn& send, Psn& receive) const override;

 private:
  Turn take_turn(PacketSink& sink, Time now) override;

  QueuePair& queue_pair_;
  TxQueue& tx_queue_;
  Placement placement_;
  Psn next_psn_;
  Psn expected_;
  uint32_t offset_ = 0;
};

}  // namespace verbena::engine
