#include "core/engine/reliable/replies.hpp"

#include "core/engine/congestion/config.hpp"
#include "core/engine/transfer.hpp"

namespace verbena::engine {
namespace {

// Far more than a requester that keeps to its depth can cause, with an acknowledgement between each two.
constexpr size_t kMaxWaitingReplies = 1024;

bool is_response(const Replies::Reply& reply) {
  return wire::info(reply.opcode).operation == wire::Operation::kReadResponse;
}

/// A trimmed duplicate is answered like any other.
bool answers_trim(const Replies::Reply& reply, const wire::Packet& request) {
  return request.trimmed && !reply.replaceable;
}

}  // namespace

Replies::Replies(QueuePair& queue_pair, const Route& route)
    : Timed(queue_pair.device.timers),
      queue_pair_(queue_pair),
      tx_queue_(queue_pair.device.tx_queues[route.tx_queue]),
      ack_tx_queue_(queue_pair.device.tx_queues[route.ack_tx_queue]) {}

bool Replies::full() const { return waiting_.size() >= kMaxWaitingReplies; }

void Replies::stop() {
  unlink();
  cancel_alarm();
  waiting_.clear();
}

void Replies::fill(wire::Packet& packet, const Reply& reply) const {
  queue_pair_.address(packet);
  packet.opcode = reply.opcode;
  packet.syndrome = reply.syndrome;
  packet.psn = reply.psn;
  packet.msn = reply.msn;
  packet.words = reply.words;
}

void Replies::acknowledge(const Reply& reply, const wire::Packet& request, Time now) {
  if (!waiting_.empty()) [[unlikely]] {
    Reply echoing = reply;
    echoing.marked = request.congestion_experienced;
    echoing.trimmed = answers_trim(reply, request);
    if (reply.replaceable && waiting_.back().replaceable) {
      echoing.marked |= waiting_.back().marked;
      waiting_.pop_back();
    }
    if (!full() || reply.failure != Outcome::kDone) waiting_.push_back(echoing);
    return;
  }
  wire::Packet* packet = may_replace(reply) ? ack_tx_queue_.find_control(replaceable_position_) : nullptr;
  if (packet == nullptr) {
    packet = &ack_tx_queue_.append_control();
    replaceable_position_ = may_replace(reply) ? ack_tx_queue_.last_control_position() : UINT64_MAX;
    packet->entropy = request.entropy;
    if (request.telemetry != nullptr) ack_tx_queue_.attach_telemetry(*request.telemetry);
  }
  fill(*packet, reply);
  packet->trimmed = answers_trim(reply, request);
  packet->congestion_echo |= request.congestion_experienced;
  if (reply.failure != Outcome::kDone) queue_pair_.fail(now, event_of(reply.failure));
}

void Replies::keep_last() {
  replaceable_position_ = UINT64_MAX;
  if (!waiting_.empty()) waiting_.back().replaceable = false;
}

void Replies::handle_notification(Time now) {
  if (!pacer_) pacer_ = congestion::make_notified_pacer(queue_pair_.attributes.mtu);
  pacer_->handle_notification(now);
}

void Replies::handle_timer(Time /*now*/) {
  if (!waiting_.empty()) tx_queue_.wake(*this);
}

Psn Replies::end_of(const Reply& reply) const {
  return reply.psn + wire::packets_for(reply.source.length, queue_pair_.attributes.mtu);
}

void Replies::respond(const Reply& reply) {
  replaceable_position_ = UINT64_MAX;
  tx_queue_.wake(*this);
  const bool is_newest = waiting_.empty() || reply.psn - end_of(waiting_.back()) >= 0;
  for (size_t i = 0; !is_newest && i < waiting_.size(); ++i) {
    Reply& other = waiting_[i];
    if (!is_response(other)) continue;
    if (reply.psn - other.psn >= 0 && end_of(reply) - end_of(other) <= 0) return;  // Still to come.
    if (end_of(reply) == end_of(other)) {
      other = reply;
      return;
    }
  }
  if (full()) return;
  waiting_.push_back(reply);
  for (size_t i = waiting_.size() - 1; i > 0 && waiting_[i].psn - waiting_[i - 1].psn < 0; --i) {
    std::swap(waiting_[i], waiting_[i - 1]);
  }
}

Turn Replies::take_turn(PacketSink& sink, Time now) {
  Reply& reply = waiting_.front();
  if (is_response(reply)) return send_response(reply, sink, now);
  wire::Packet packet{.congestion_echo = reply.marked};
  fill(packet, reply);
  packet.trimmed = reply.trimmed;
  sink.send(packet);
  waiting_.pop_front();
  if (reply.failure != Outcome::kDone) queue_pair_.fail(now, event_of(reply.failure));
  return waiting_.empty() ? Turn::kIdle : Turn::kMore;
}

Turn Replies::send_response(Reply& reply, PacketSink& sink, Time now) {
  if (pacer_ && now < pacer_->release_time()) {
    set_alarm(pacer_->release_time());
    return Turn::kIdle;
  }
  Segment& source = reply.source;
  wire::Packet packet{.mtu = queue_pair_.attributes.mtu};
  fill(packet, reply);
  packet.length = std::min(source.length, burst_room(sink, packet.mtu));
  if (pacer_)
    packet.length = std::min<uint64_t>(packet.length, pacer_->burst_packets(packet.mtu) * packet.mtu);
  packet.count = wire::packets_for(packet.length, packet.mtu);
  const bool last = packet.length == source.length;
  packet.opcode = wire::message_opcode(wire::Service::kReliable, wire::Operation::kReadResponse,
                                       reply.opcode == wire::Opcode::kReadResponseFirst, last, 0);

  // The region may have gone since the request came.
  Located found{.allowed = true};
  if (packet.length > 0) {
    found = locate(queue_pair_.device,
                   queue_pair_.access_to(source.key, source.address, packet.length, kRemoteRead));
  }
  packet.payload = found.bytes;
  if (!found || !send_from_memory(queue_pair_, sink, packet)) {
    ++queue_pair_.device.counters.access_errors;
    reply = {.syndrome = wire::Syndrome::kRemoteAccessError,
             .failure = Outcome::kAccessError,
             .psn = reply.psn,
             .msn = reply.msn};
    return Turn::kMore;
  }
  if (pacer_) pacer_->handle_sent({packet.length, packet.count}, now);
  if (last) {
    waiting_.pop_front();
    return waiting_.empty() ? Turn::kIdle : Turn::kMore;
  }
  reply.opcode = wire::Opcode::kReadResponseMiddle;
  reply.psn = reply.psn + packet.count;
  source.address += packet.length;
  source.length -= packet.length;
  return Turn::kMidMessage;
}

}  // namespace verbena::engine
