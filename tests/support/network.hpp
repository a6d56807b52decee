#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/base/random.hpp"
#include "core/engine/congestion/config.hpp"
#include "core/engine/nic.hpp"

namespace verbena::support {

struct Faults {
  double loss = 0;
  double duplicate = 0;
  double reorder = 0;
  Duration reorder_delay =
      std::chrono::microseconds(30);  ///< The most that a reordered packet or a copy lags.
  double trim = 0;                    ///< Of the RC packets with a payload, one at a time.
  double mark = 0;
};

/// An engine on the network, with a record of what it told its host.
class Node final : public engine::Host {
 public:
  Node(const engine::NicConfig& config, const wire::Address& own_address)
      : address(own_address), nic(config, *this) {}

  engine::Route route(wire::Qpn, const wire::Path&, wire::Qpn) override { return next_route; }
  std::unique_ptr<engine::congestion::Controller> make_controller(
      wire::Qpn, const engine::Attributes& attributes) override {
    return control ? control->make_controller(context_for(attributes)) : nullptr;
  }
  std::unique_ptr<engine::congestion::Receiver> make_receiver(wire::Qpn,
                                                              const engine::Attributes& attributes) override {
    return control ? control->make_receiver(context_for(attributes), receivers) : nullptr;
  }
  engine::congestion::Context context_for(const engine::Attributes& attributes) {
    context.mtu = attributes.mtu;
    return context;
  }
  engine::PeerSilence judge_silence(const wire::Path&, wire::Qpn, Time, Time) override { return silence; }
  void handle_completion_event(engine::CompletionQueue&) override { ++completion_events; }
  void handle_event(engine::EventType type, void*) override { events.push_back(type); }
  void handle_state_touch(wire::Qpn) override { ++touches; }
  void explain(wire::Qpn, std::string_view cause) override { explanations.append(cause) += '\n'; }

  const wire::Address address;
  engine::Route next_route{.round_trip = std::chrono::microseconds(25)};
  std::optional<engine::congestion::Config> control;
  engine::congestion::Context context{
      .line_rate = gbps(40), .base_round_trip = std::chrono::microseconds(21), .peer_grants = true};
  std::any receivers;
  engine::PeerSilence silence = engine::PeerSilence::kUnexplained;
  engine::Nic nic;
  std::vector<engine::EventType> events;
  std::string explanations;
  uint64_t completion_events = 0;
  uint64_t touches = 0;
  uint64_t packets_sent = 0;
  Time free_at{};  ///< When its port can send again.
};

/// Engines joined in virtual time, under seeded faults.
class Network final : engine::PacketSink {
 public:
  explicit Network(uint64_t seed) : random_(seed, 1) {}

  Node& add_node(const engine::NicConfig& config);
  Time now() const { return now_; }

  /// Sends what can be sent, and moves on to the next event, or to `limit`. False if there is none by then.
  bool step(Time limit = kNever);
  void run_for(Duration duration);
  /// Sends a packet or burst from something that is not a node, such as a switch.
  void inject(const wire::Packet& packet);

  Faults faults;
  Duration delay = std::chrono::microseconds(10);
  Duration packet_time = std::chrono::nanoseconds(200);
  uint32_t max_burst = 1;
  uint64_t longest_batch = 0;  ///< That has arrived in one piece.
  /// Sees each packet that is sent, and may change it. False drops it.
  std::function<bool(wire::Packet&)> filter;
  /// Sees each packet that arrives, whether or not a node has its address. It may call inject().
  std::function<void(const wire::Packet&)> tap;

 private:
  struct Flight {
    std::vector<wire::Packet> batch;
    std::vector<std::byte> bytes;  ///< The payloads, one after the other.
  };

  bool send(const wire::Packet& packet) override;
  size_t send_batch(wire::Batch batch) override;
  void launch_parts(const wire::Packet& packet, Time departure);
  /// False if it is lost.
  bool spoil(wire::Packet& packet);
  void launch(wire::Batch batch, Time departure);
  void deliver(Flight flight);

  Random random_;
  Time now_{};
  Node* sender_ = nullptr;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::multimap<Time, Flight> flights_;
};

}  // namespace verbena::support
