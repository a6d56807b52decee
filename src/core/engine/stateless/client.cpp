#include "core/engine/stateless/client.hpp"

namespace verbena::engine::stateless {

Client::Client(QueuePair& queue_pair, uint64_t token) : Client(queue_pair, queue_pair.route(), token) {}

Client::Client(QueuePair& queue_pair, const Route& route, uint64_t token)
    : link_{queue_pair, route, {}, {queue_pair, route, kCompletion, token}}, own_(link_), served_(link_) {
  ++queue_pair.device.stateful_connections;
}

void Client::handle_send_posted(Time now) {
  own_.chain.wake();
  link_.channel.rouse(now);
}

void Client::handle_packet(const wire::Packet& packet, Time now) {
  link_.queue_pair.device.touch(link_.queue_pair.number);
  if (is_control(packet.opcode)) return handle_control(packet, now);
  if (packet.opcode != kPutAnswer && packet.opcode != kGetAnswer) return;
  const DataHeader header = decode_data_header(packet);
  if (header.incarnation != link_.context.incarnation) return;
  (header.for_server ? served_.chain : own_.chain).handle_answer(packet, header, now);
}

void Client::handle_control(const wire::Packet& packet, Time now) {
  const auto receipt = link_.channel.handle_receipt(packet, now);
  if (!receipt) return;
  served_.chain.rouse(now);
  own_.handle_receipt(*receipt, now);
  const auto message = stopped() ? std::nullopt : link_.channel.offer(packet);
  if (!message) return;
  link_.channel.accept();
  if (!handle_message(*message, now)) {
    link_.queue_pair.fail(now, event_of(reject_request(link_.queue_pair, "is malformed")));
  }
}

bool Client::handle_message(const Message& message, Time now) {
  switch (message.kind) {
    case Kind::kContext: {
      const auto context = decode_context(message.body);
      if (!context) return false;
      link_.context = *context;
      link_.renewing = false;
      own_.chain.go_back(now);
      served_.chain.go_back(now);
      return true;
    }
    case Kind::kRequest: link_.queue_pair.note_established(); return served_.handle_request(message, now);
    case Kind::kReceive: return own_.handle_receive(message);
    case Kind::kNoReceive: own_.handle_no_receive(message, now); return true;
    default: return true;
  }
}

void Client::stop(Time now) {
  --link_.queue_pair.device.stateful_connections;
  own_.stop();
  served_.stop(now);
  link_.channel.stop(now);
}

}  // namespace verbena::engine::stateless
