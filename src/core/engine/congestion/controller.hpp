#pragma once

#include <cstdint>

#include "core/base/rate.hpp"
#include "core/base/time.hpp"
#include "core/wire/packet.hpp"

namespace verbena::engine::congestion {

/// What the driver knows of one connection.
struct Context {
  Rate line_rate;
  uint64_t window_bytes = 0;  ///< At the line rate. 0 sets no limit.
  Duration base_round_trip{1};
  uint32_t mtu = 1024;
  uint32_t packet_overhead = 0;    ///< What a packet takes on the link besides its payload.
  bool whole_nanoseconds = false;  ///< Round each gap between packets down.
};

/// What an ACK or NAK tells. Offsets count the connection's payload bytes from 0.
struct Feedback {
  const wire::Packet& packet;  ///< Its congestion_echo, sent_at and telemetry are the request's.
  uint64_t acknowledged = 0;   ///< Everything before this offset has arrived.
  uint64_t next_to_send = 0;
};

/// One RC requester's congestion control. The requester sends one packet at a time, when release_time() has
/// come and less than window() is in flight. A controller has no timers: it catches up when it is called.
class Controller {
 public:
  virtual ~Controller() = default;

  virtual void handle_sent(const wire::Packet& /*packet*/, Time /*now*/) {}
  virtual void handle_feedback(const Feedback& feedback, Time now) = 0;
  /// A RoCEv2 congestion notification packet arrived.
  virtual void handle_notification(Time /*now*/) {}

  Time release_time() const { return release_time_; }
  uint64_t window() const { return window_; }

 protected:
  Time release_time_{};
  uint64_t window_ = UINT64_MAX;
};

}  // namespace verbena::engine::congestion
