#include "core/engine/stateless/control_channel.hpp"

namespace verbena::engine::stateless {
namespace {

constexpr uint64_t kMaxMessagesInFlight = 64;

}  // namespace

ControlChannel::ControlChannel(QueuePair& queue_pair, const Route& route, wire::Opcode opcode, uint64_t token)
    : Timed(queue_pair.device.timers),
      receipt{.token = token},
      queue_pair_(queue_pair),
      tx_queue_(queue_pair.device.tx_queues[route.tx_queue]),
      opcode_(opcode),
      timer_(queue_pair, route) {}

uint64_t ControlChannel::push(const Message& message) {
  encode(message, outbox_.append());
  tx_queue_.wake(*this);
  return outbox_.tail_position();
}

bool ControlChannel::may_send() const {
  return sequence_.next < std::min(outbox_.tail_position(), delivered() + kMaxMessagesInFlight);
}

wire::Packet ControlChannel::make_packet(wire::Opcode opcode) {
  wire::Packet packet{.opcode = opcode, .psn = Psn(sequence_.next)};
  queue_pair_.address(packet);
  encode(receipt, packet);
  owes_receipt_ = receipt.gap = false;
  return packet;
}

Turn ControlChannel::take_turn(PacketSink& sink, Time now) {
  if (!may_send()) {
    if (owes_receipt_) sink.send(make_packet(kEventAck));
    return Turn::kIdle;
  }
  const std::vector<std::byte>& bytes = outbox_.at_position(sequence_.next);
  wire::Packet packet = make_packet(opcode_);
  packet.payload = bytes.data();
  packet.length = bytes.size();
  sink.send(packet);
  const Span sent{sequence_.next, sequence_.next + 1};
  queue_pair_.count_resent(sequence_.resends_in(sent));
  sequence_.resends_in(sent) == 0 ? timer_.round_trip.note_sent(sent, true, now)
                                  : timer_.round_trip.note_resent(sent);
  sequence_.advance(sent.end);
  rouse(now);
  return may_send() ? Turn::kMore : Turn::kIdle;
}

std::optional<Receipt> ControlChannel::handle_receipt(const wire::Packet& packet, Time now) {
  const Receipt theirs = decode_receipt(packet);
  if (theirs.token != receipt.token) {
    ++queue_pair_.device.counters.wrong_tokens;
    return std::nullopt;
  }
  const int32_t taken = theirs.next_message - Psn(delivered());
  if (taken > 0 && delivered() + taken > sequence_.highest) {
    ++queue_pair_.device.counters.malformed_packets;
    return std::nullopt;
  }
  if (taken > 0) {
    for (int32_t i = 0; i < taken; ++i) outbox_.pop_front();
    sequence_.acknowledge(outbox_.head_position());
    timer_.note_progress(delivered(), sequence_.highest > delivered(), now);
    if (may_send()) tx_queue_.wake(*this);
  }
  if (theirs.gap && taken >= 0 && sequence_.gap_is_news()) {
    timer_.note_loss();
    go_back();
  }
  rouse(now);
  return theirs;
}

std::optional<Message> ControlChannel::offer(const wire::Packet& packet) {
  if (packet.opcode == kEventAck) return std::nullopt;
  const std::optional<Message> message = decode_message(packet);
  if (!message || packet.opcode == opcode_) {
    ++queue_pair_.device.counters.malformed_packets;
    return std::nullopt;
  }
  const int32_t ahead = packet.psn - receipt.next_message;
  receipt.gap = ahead > 0;
  owes_receipt_ = true;
  tx_queue_.wake(*this);
  return ahead == 0 ? message : std::nullopt;
}

void ControlChannel::go_back() {
  sequence_.go_back();
  tx_queue_.wake(*this);
}

void ControlChannel::rouse(Time now) {
  if (sequence_.highest == delivered()) return;
  timer_.start(now);
  set_alarm(timer_.deadline(now));
}

void ControlChannel::handle_timer(Time now) {
  if (timer_.handle_timer(now) != ResendTimer::Verdict::kWait) go_back();
  if (queue_pair_.state() != State::kError) set_alarm(timer_.deadline(now));
}

void ControlChannel::stop(Time now) {
  unlink();
  cancel_alarm();
  const wire::Packet last = make_packet(kEventAck);
  tx_queue_.append_control() = last;
  Device& device = queue_pair_.device;
  if (device.config.linger > Duration::zero()) {
    device.time_wait.keep({last, &tx_queue_, {}, now + device.config.linger}, now);
  }
}

}  // namespace verbena::engine::stateless
