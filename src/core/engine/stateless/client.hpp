#pragma once

#include "core/engine/stateless/own_requests.hpp"
#include "core/engine/stateless/served_requests.hpp"

namespace verbena::engine::stateless {

/// RC for a peer that keeps no state: this NIC moves the bytes of both ends' requests.
class Client final : public Transport {
 public:
  /// `token` is that of the hand-over, which handle_packet() must be given next.
  Client(QueuePair& queue_pair, uint64_t token);

  void handle_send_posted(Time now) override;
  void handle_packet(const wire::Packet& packet, Time now) override;
  void stop(Time now) override;
  Role role() const override { return Role::kStateless; }
  FlowState flow_state() const override { return own_.chain.flow_state(); }

 private:
  Client(QueuePair& queue_pair, const Route& route, uint64_t token);
  void handle_control(const wire::Packet& packet, Time now);
  /// False if the message makes no sense.
  bool handle_message(const Message& message, Time now);
  bool stopped() const { return link_.queue_pair.state() == State::kError; }

  ClientLink link_;
  OwnRequests own_;
  ServedRequests served_;
};

}  // namespace verbena::engine::stateless
