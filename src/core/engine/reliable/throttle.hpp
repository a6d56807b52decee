#pragma once

#include <memory>
#include <optional>

#include "core/engine/congestion/controller.hpp"
#include "core/engine/reliable/stream.hpp"
#include "core/engine/reliable/window.hpp"

namespace verbena::engine {

/// What holds a requester back: its share of the lane's window, and its congestion control.
class Throttle {
 public:
  explicit Throttle(Lane& lane) : window_(lane) {}

  void start(std::unique_ptr<congestion::Controller> controller) { controller_ = std::move(controller); }
  void stop() { window_.release(); }

  /// When the pacer lets the next packet go.
  Time release_time() const { return controller_ ? controller_->release_time() : Time::min(); }
  /// How the turn ends if a window holds the next packet back.
  std::optional<Turn> held_back(const Stream& stream) const {
    if (window_.shut()) return window_.filled_alone() ? Turn::kIdle : Turn::kNeedsWindow;
    if (controller_ && stream.next_bytes - arrived_bytes_ >= controller_->window()) return Turn::kIdle;
    return std::nullopt;
  }
  /// How many packets the lane's window still takes.
  uint64_t room(uint32_t mtu) const { return window_.limited() ? window_.room(mtu) : UINT32_MAX; }
  /// Whether one more packet fills the controller's window.
  bool nearly_full(const Stream& stream) const {
    return controller_ && stream.next_bytes + stream.mtu - arrived_bytes_ >= controller_->window();
  }
  bool allows_bursts() const { return !controller_; }

  void note_sent(const wire::Packet& packet, Time now) {
    if (controller_) controller_->handle_sent(packet, now);
  }
  /// `oldest` is the first packet that has not left the network.
  void note_in_flight(const Stream& stream, uint64_t oldest, Time now) {
    if (!window_.limited()) return;
    window_.set_in_flight(stream.next - oldest,
                          stream.next_bytes - std::min(arrived_bytes_, stream.next_bytes), now);
  }
  void note_answer(const wire::Packet& answer, const Stream& stream, uint64_t oldest, Time now) {
    if (!controller_ && !window_.limited()) return;
    arrived_bytes_ = stream.bytes_before(oldest);
    note_in_flight(stream, oldest, now);
    if (controller_) controller_->handle_feedback({answer, arrived_bytes_, stream.next_bytes}, now);
  }
  void note_notification(Time now) {
    if (controller_) controller_->handle_notification(now);
  }
  void note_going_back(const Stream& stream, Time now) {
    arrived_bytes_ = stream.next_bytes;
    note_in_flight(stream, stream.next, now);
  }

  Time deadline() const { return window_.stale_at(); }
  void handle_timer(Time now) {
    if (now >= window_.stale_at()) window_.release();
  }

 private:
  Window window_;
  uint64_t arrived_bytes_ = 0;
  std::unique_ptr<congestion::Controller> controller_;
};

}  // namespace verbena::engine
