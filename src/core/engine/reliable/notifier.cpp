#include "core/engine/reliable/notifier.hpp"

namespace verbena::engine {

Notifier::Notifier(QueuePair& queue_pair) : Timed(queue_pair.device.timers), queue_pair_(queue_pair) {}

wire::Packet& Notifier::append_notification() {
  wire::Packet& packet = queue_pair_.device.tx_queues[queue_pair_.route().ack_tx_queue].append_control();
  queue_pair_.address(packet);
  packet.opcode = wire::Opcode::kCongestionNotification;
  return packet;
}

void Notifier::handle_packet(const wire::Packet& packet, Time now) {
  Device& device = queue_pair_.device;
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  if (!opcode.is_request() && !opcode.has(wire::kPayload)) return;
  if (packet.congestion_experienced && device.config.cnp_interval != Duration::zero() && now >= next_cnp_) {
    next_cnp_ = now + device.config.cnp_interval;
    ++device.counters.cnps_sent;
    append_notification().congestion_echo = true;
  }
  if (packet.demand == 0) return;
  if (!receiver_) receiver_ = device.host.make_receiver(queue_pair_.number, queue_pair_.attributes);
  if (!receiver_) return;
  receiver_->handle_demand(packet.demand, packet.trimmed ? packet.length : 0, now);
  set_alarm(receiver_->deadline());
}

void Notifier::handle_timer(Time now) {
  while (receiver_->deadline() <= now) append_notification().demand = receiver_->grant(now);
  set_alarm(receiver_->deadline());
}

}  // namespace verbena::engine
