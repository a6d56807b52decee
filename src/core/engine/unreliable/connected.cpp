#include "core/engine/unreliable/connected.hpp"

#include "core/engine/transfer.hpp"

namespace verbena::engine {

UnreliableConnection::UnreliableConnection(QueuePair& queue_pair)
    : queue_pair_(queue_pair),
      tx_queue_(queue_pair.device.tx_queues[queue_pair.route().tx_queue]),
      placement_(queue_pair),
      expected_(queue_pair.attributes.receive_psn) {}

Turn UnreliableConnection::take_turn(PacketSink& sink, Time now) {
  SendQueue& sends = queue_pair_.sends;
  if (sends.head() == sends.started()) {
    if (!queue_pair_.has_waiting_send()) return Turn::kIdle;
    sends.start_next();
    offset_ = 0;
    check_segments(queue_pair_, sends.front());
  }
  const Work& work = sends.front();
  if (work.is_local() || work.status != Status::kSuccess) {
    finish_locally(queue_pair_, now);
    return Turn::kMore;
  }

  wire::Packet packet{.psn = next_psn_};
  queue_pair_.address(packet);
  const uint32_t room = burst_room(sink, queue_pair_.attributes.mtu);
  if (!build_burst(queue_pair_, wire::Service::kUnreliable, work, offset_, room, packet) ||
      !send_from_memory(queue_pair_, sink, packet)) {
    queue_pair_.fail_send(Status::kLocalProtectionError, now);
    return Turn::kIdle;
  }
  next_psn_ = next_psn_ + packet.count;
  offset_ += packet.length;
  if (offset_ < work.length) return Turn::kMidMessage;
  queue_pair_.complete_send(now);
  return sends.empty() ? Turn::kIdle : Turn::kMore;
}

void UnreliableConnection::handle_packet(const wire::Packet& packet, Time now) {
  Counters& counters = queue_pair_.device.counters;
  queue_pair_.device.touch(queue_pair_.number);
  queue_pair_.note_established();
  // A responder takes the start of a message at any PSN, and the rest only in order.
  if (wire::info(packet.opcode).has(wire::kFirst)) {
    placement_.abandon();
  } else if (packet.psn != expected_ || !placement_.mid_message()) {
    ++counters.out_of_order_received;
    return placement_.abandon();
  }
  expected_ = packet.psn + packet.count;

  const Outcome outcome = placement_.place(packet, now);
  if (outcome == Outcome::kDone) return;
  placement_.abandon();
  if (outcome == Outcome::kNotReady) {
    ++counters.dropped_without_receive;
    queue_pair_.device.explain_drop(queue_pair_.number,
                                    [] { return "a message was dropped: no receive is posted"; });
  }
  if (outcome == Outcome::kReceiveBroken) queue_pair_.fail(now);
}

void UnreliableConnection::stop(Time now) {
  unlink();
  placement_.stop(now);
}

void UnreliableConnection::report_progress(Psn& send, Psn& receive) const {
  send = next_psn_;
  receive = expected_;
}

}  // namespace verbena::engine
