#include "core/engine/reliable/reliable_transport.hpp"

#include "core/engine/features.hpp"

namespace verbena::engine {

ReliableTransport::ReliableTransport(QueuePair& queue_pair, const Route& route, bool would_serve)
    : Timed(queue_pair.device.timers),
      queue_pair_(queue_pair),
      role_(would_serve ? Role::kWouldServe : Role::kUnused),
      greeting_(queue_pair, route, offered_features(queue_pair.device.config, would_serve)),
      requester_(queue_pair, route),
      responder_(queue_pair, route) {
  if (greeting_.peer_features()) apply_features();
  queue_pair.device.stateful_connections += !would_serve;
}

void ReliableTransport::stay_stateful(Time now) {
  if (role_ != Role::kWouldServe) return;
  role_ = Role::kUnused;
  ++queue_pair_.device.stateful_connections;
  greeting_.withdraw(wire::kWantsStateless);
  if (dropped_request_) responder_.ask_to_go_back({}, now);
  if (queue_pair_.has_waiting_send()) requester_.wake();
}

void ReliableTransport::apply_features() {
  const uint32_t common = greeting_.own_features() & *greeting_.peer_features();
  if ((common & wire::kSelectiveRecovery) == 0) return;
  ++queue_pair_.device.counters.selective_connections;
  const Route route = queue_pair_.route();
  requester_.enable_selective(route);
  responder_.enable_selective(route, (common & wire::kSelectiveAcks) != 0);
}

void ReliableTransport::handle_hello(const wire::Hello& hello, Time now) {
  stay_stateful(now);
  const bool is_news = !greeting_.peer_features();
  greeting_.handle_hello(hello);
  if (is_news) apply_features();
}

void ReliableTransport::handle_timer(Time now) {
  set_alarm(greeting_.retry(now));
  if (!greeting_.open()) stay_stateful(now);
}

void ReliableTransport::start_sending(Time /*now*/) { requester_.start(); }

void ReliableTransport::handle_send_posted(Time now) {
  if (greeting_.open()) set_alarm(greeting_.note_traffic(now));
  if (role_ != Role::kWouldServe) requester_.wake();
}

size_t ReliableTransport::handle_batch(wire::Batch batch, Time now) {
  const wire::Packet& packet = batch.front();
  const bool is_request = wire::info(packet.opcode).is_request();
  if (role_ == Role::kWouldServe) [[unlikely]] {
    dropped_request_ |= is_request;
    set_alarm(greeting_.note_traffic(now));
    return 1;
  }
  role_ = Role::kStateful;
  queue_pair_.device.touch(queue_pair_.number);
  if (Notifier::concerns(queue_pair_.device.config, packet)) [[unlikely]] {
    notify(packet, now);
  }
  if (is_request) {
    if (greeting_.open()) set_alarm(greeting_.note_traffic(now));
    queue_pair_.note_established();
    return responder_.handle_requests(batch, now);
  }
  if (packet.opcode == wire::Opcode::kCongestionNotification) {
    handle_notification(packet, now);
  } else if (queue_pair_.state() != State::kReadyToReceive) {
    requester_.handle_answer(packet, now);
  }
  return 1;
}

void ReliableTransport::notify(const wire::Packet& packet, Time now) {
  if (!notifier_) notifier_ = std::make_unique<Notifier>(queue_pair_);
  notifier_->handle_packet(packet, now);
}

void ReliableTransport::handle_notification(const wire::Packet& packet, Time now) {
  queue_pair_.device.counters.cnps_received += packet.demand == 0;
  requester_.handle_notification(packet, now);
  // A peer like us slows its READs down itself.
  if (requester_.is_controlled() && !greeting_.peer_features()) responder_.slow_responses(now);
}

void ReliableTransport::stop(Time now) {
  cancel_alarm();
  notifier_.reset();
  queue_pair_.device.stateful_connections -= role_ != Role::kWouldServe;
  requester_.stop();
  responder_.stop(now);
}

void ReliableTransport::report_progress(Psn& send, Psn& receive) const {
  send = requester_.next_psn();
  receive = responder_.expected();
}

}  // namespace verbena::engine
