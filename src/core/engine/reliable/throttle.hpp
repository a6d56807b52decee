#pragma once

#include <memory>
#include <optional>

#include "core/engine/congestion/controller.hpp"
#include "core/engine/reliable/window.hpp"
#include "core/engine/transport.hpp"

namespace verbena::engine {

/// Packets, and their payload. A READ counts as its response.
struct Volume {
  uint64_t packets = 0;
  uint64_t bytes = 0;
};

/// What holds a sender back: its share of the transmit queue's window, and its congestion control.
class Throttle {
 public:
  Throttle(TxQueue& tx_queue, uint32_t mtu) : window_(tx_queue), mtu_(mtu) {}

  void start(std::unique_ptr<congestion::Controller> controller, RoundTrip& round_trip);
  void stop() { window_.release(); }
  /// If not, nothing is ever held back, and the notes below need not be given.
  bool active() const { return controller_ || window_.limited(); }
  congestion::Controller* controller() const { return controller_.get(); }

  /// When the pacer lets the next packet go.
  Time release_time() const { return controller_ ? controller_->release_time() : Time::min(); }
  bool congestion_window_full() const { return controller_ && in_flight_.bytes >= controller_->window(); }
  /// How the turn ends if a window holds the next packet back.
  std::optional<Turn> held_back() const {
    if (congestion_window_full()) return Turn::kIdle;
    if (window_.shut()) return window_.filled_alone() ? Turn::kIdle : Turn::kNeedsWindow;
    return std::nullopt;
  }
  /// How many packets the windows still take.
  uint64_t room() const {
    const uint64_t tx_queue = window_.limited() ? window_.room(mtu_) : kUnlimited;
    return controller_ ? std::min(tx_queue, congestion_room()) : tx_queue;
  }
  uint64_t congestion_room() const;
  /// The most packets that may leave back to back.
  uint64_t burst() const { return controller_ ? controller_->burst_packets(mtu_) : kUnlimited; }
  /// The most packets that one READ request may ask for, if `depth` of them can be outstanding.
  uint64_t read_piece(uint64_t depth, const RoundTrip& round_trip) const;

  bool waits_for_tx_queue() const { return window_.limited(); }

  const Volume& arrived() const { return arrived_; }
  void note_sent(Volume sent, Time now) {
    set_in_flight({in_flight_.packets + sent.packets, in_flight_.bytes + sent.bytes}, now);
    if (controller_) controller_->handle_sent({sent.bytes, sent.packets}, now);
  }
  void set_in_flight(Volume in_flight, Time now) {
    in_flight_ = in_flight;
    if (window_.limited()) window_.set_in_flight(in_flight.packets, in_flight.bytes, now);
  }
  /// `arrived` counts from the stream's start. The feedback's bytes in flight and delivered are filled in
  /// here.
  void note_answer(congestion::Feedback feedback, Volume arrived, Volume in_flight,
                   const RoundTrip& round_trip, Time now);
  /// Its bytes in flight are filled in here.
  void note_loss(congestion::Loss loss, Time now) {
    loss.in_flight = in_flight_.bytes;
    if (controller_) controller_->handle_loss(loss, now);
  }
  void note_timeout(Time now) {
    if (controller_) controller_->handle_timeout(now);
  }

  Time deadline() const { return window_.stale_at(); }
  void handle_timer(Time now) {
    if (now >= window_.stale_at()) window_.release();
  }
  FlowState state(const RoundTrip& round_trip) const;

 private:
  static constexpr uint64_t kUnlimited = UINT32_MAX;

  Window window_;
  std::unique_ptr<congestion::Controller> controller_;
  Volume in_flight_;
  Volume arrived_;
  uint64_t marks_ = 0;
  uint32_t mtu_;
};

}  // namespace verbena::engine
