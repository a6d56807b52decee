#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/rate.hpp"
#include "core/base/time.hpp"
#include "core/wire/packet.hpp"

// Bytes are payload, and a READ counts as its response: the requester controls both directions.
namespace verbena::engine::congestion {

inline constexpr uint64_t kNoWindow = UINT64_MAX;

constexpr double as_double(Rate rate) { return static_cast<double>(rate.bits_per_second); }
constexpr double as_double(Duration duration) { return static_cast<double>(duration.count()); }
constexpr double as_double(uint64_t count) { return static_cast<double>(count); }

/// What the driver knows of one connection.
struct Context {
  Rate line_rate;              ///< Or a bound on it.
  uint64_t window_bytes = 0;   ///< At the line rate. 0 sets no limit.
  Duration base_round_trip{};  ///< With empty queues, on the longest path. Zero: unknown.
  uint32_t mtu = 1024;
  uint32_t packet_overhead = 0;    ///< What a packet takes on the link besides its payload.
  bool whole_nanoseconds = false;  ///< Round each gap between packets down.
  bool trimming = false;           ///< Full queues trim packets, and do not drop them.
  bool peer_grants = false;        ///< The peer runs this control's Receiver.
  /// For how long the hosts themselves may hold packets up, as processes that share cores do.
  Duration host_jitter{};
};

struct Transmission {
  uint64_t bytes = 0;
  uint64_t packets = 1;
};

/// What an ACK, NAK or response tells. Offsets count the connection's bytes from 0.
struct Feedback {
  uint64_t acknowledged = 0;  ///< The offset just past the newest packet that has arrived.
  uint64_t next_to_send = 0;
  bool marked = false;                         ///< A switch marked the packet that this answers.
  Duration round_trip{};                       ///< That packet's. Zero if it is not known.
  const wire::Telemetry* telemetry = nullptr;  ///< That packet's, if the control needs it.
  uint64_t delivered = 0;                      ///< The bytes that this is the first to tell of.
  uint64_t in_flight = 0;
};

struct Loss {
  uint64_t bytes = 0;  ///< To be sent again.
  bool trimmed = false;
  bool goes_back = false;  ///< Only the first packet of them is known to be lost.
  uint64_t in_flight = 0;  ///< Without them.
};

/// One RC sender's congestion control. A packet may leave when release_time() has come and less than window()
/// is in flight. A controller has no timers: it catches up when it is called.
class Controller {
 public:
  virtual ~Controller() = default;

  virtual void handle_sent(const Transmission& /*sent*/, Time /*now*/) {}
  virtual void handle_feedback(const Feedback& feedback, Time now) = 0;
  /// A RoCEv2 congestion notification packet (CNP) arrived.
  virtual void handle_notification(Time /*now*/) {}
  virtual void handle_loss(const Loss& /*loss*/, Time /*now*/) {}
  /// Nothing was heard for the transport's time-out, and all that was in flight is sent again.
  virtual void handle_timeout(Time /*now*/) {}

  /// With `peer_grants`: what the next SEND or WRITE packet tells the Receiver. `backlog` includes its bytes.
  virtual uint64_t make_demand(uint64_t /*bytes*/, uint64_t /*backlog*/) { return 0; }
  virtual void handle_grant(uint64_t /*grant*/, Time /*now*/) {}

  Time release_time() const { return release_time_; }
  uint64_t window() const { return window_; }
  /// In bits a second. Zero if it has only a window.
  double rate() const { return rate_; }
  /// The most packets to send back to back, on a link that takes bursts.
  uint64_t burst_packets(uint32_t mtu) const {
    // Several answers to each window keep it moving. A pacer's timers are no finer than this.
    constexpr double kPacingSeconds = 100e-6;
    const uint64_t paced = rate_ > 0 ? static_cast<uint64_t>(rate_ / 8 * kPacingSeconds) : kNoWindow;
    return std::clamp<uint64_t>(std::min(window_ / 4, paced) / mtu, 1, UINT16_MAX);
  }
  /// Whether each packet is timed for it. Otherwise about one answer a round trip has a measure.
  bool follows_delay() const { return follows_delay_; }
  bool has_receiver() const { return has_receiver_; }

 protected:
  Time release_time_{};
  uint64_t window_ = kNoWindow;
  double rate_ = 0;
  bool follows_delay_ = false;
  bool has_receiver_ = false;
};

/// The receiver's half of a control, for one connection. It hears demands, and answers with grants. Both are
/// numbers whose meaning is the control's.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// `trimmed` is the payload that the packet has lost.
  virtual void handle_demand(uint64_t demand, uint64_t trimmed, Time now) = 0;
  /// When grant() is due.
  virtual Time deadline() const = 0;
  virtual uint64_t grant(Time now) = 0;
};

/// Tells round trips apart: one ends when data that was sent after its start is acknowledged.
class RoundTrips {
 public:
  bool started() const { return end_ != 0; }
  bool ended_by(const Feedback& feedback) const { return feedback.acknowledged > end_; }
  void start_next(const Feedback& feedback) { end_ = std::max(end_, feedback.next_to_send); }

 private:
  uint64_t end_ = 0;
};

}  // namespace verbena::engine::congestion
