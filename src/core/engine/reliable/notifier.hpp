#pragma once

#include <memory>

#include "core/engine/congestion/controller.hpp"
#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

/// The receiving end's part in congestion control: a CNP for marked packets, and the grants of a control that
/// has a receiver's half.
class Notifier final : Timed {
 public:
  explicit Notifier(QueuePair& queue_pair);

  /// Whether handle_packet() has anything to do.
  static bool concerns(const NicConfig& config, const wire::Packet& packet) {
    return (packet.congestion_experienced && config.cnp_interval != Duration::zero()) || packet.demand != 0;
  }
  void handle_packet(const wire::Packet& packet, Time now);

 private:
  void handle_timer(Time now) override;
  wire::Packet& append_notification();

  QueuePair& queue_pair_;
  Time next_cnp_ = Time::min();
  std::unique_ptr<congestion::Receiver> receiver_;
};

}  // namespace verbena::engine
