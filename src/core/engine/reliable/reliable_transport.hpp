#pragma once

#include "core/engine/reliable/greeting.hpp"
#include "core/engine/reliable/notifier.hpp"
#include "core/engine/reliable/requester.hpp"
#include "core/engine/reliable/responder.hpp"

namespace verbena::engine {

/// RC with its state in this NIC: a requester, a responder, and the greeting that chooses their recovery.
class ReliableTransport final : public Transport, Timed {
 public:
  /// One that would serve without state holds all traffic back until the greeting is over.
  ReliableTransport(QueuePair& queue_pair, const Route& route, bool would_serve);

  void start_sending(Time now) override;
  void handle_send_posted(Time now) override;
  void handle_packet(const wire::Packet& packet, Time now) override { handle_batch({&packet, 1}, now); }
  size_t handle_batch(wire::Batch batch, Time now) override;
  void handle_hello(const wire::Hello& hello, Time now) override;
  void stop(Time now) override;
  Role role() const override { return role_; }
  void report_progress(Psn& send, Psn& receive) const override;
  FlowState flow_state() const override { return requester_.flow_state(); }

 private:
  void handle_timer(Time now) override;
  void apply_features();
  [[gnu::noinline]] void notify(const wire::Packet& packet, Time now);
  [[gnu::noinline]] void handle_notification(const wire::Packet& packet, Time now);
  void stay_stateful(Time now);

  QueuePair& queue_pair_;
  Role role_;
  bool dropped_request_ = false;
  Greeting greeting_;
  Requester requester_;
  Responder responder_;
  std::unique_ptr<Notifier> notifier_;  ///< Made for the first packet that concerns it.
};

}  // namespace verbena::engine
