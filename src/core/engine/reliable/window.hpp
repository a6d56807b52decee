#pragma once

#include <algorithm>
#include <cstdint>

#include "core/engine/recovery/round_trip.hpp"
#include "core/engine/scheduling/tx_queue.hpp"

namespace verbena::engine {

/// One sender's share of its transmit queue's window, which guards the receiver's buffer. What the path
/// itself holds is in no buffer, and does not count: that is as much as arrives in the shortest round trip.
class Window {
 public:
  explicit Window(TxQueue& tx_queue) : tx_queue_(&tx_queue) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { release(); }

  bool limited() const { return tx_queue_->config.window_bytes != 0; }
  /// Whether this sender alone has filled it. Otherwise it has to wait for others.
  bool filled_alone() const { return queued() >= tx_queue_->config.window_bytes; }
  bool shut() const { return limited() && used() >= tx_queue_->config.window_bytes; }
  /// How many full packets may still go. The last may overshoot.
  uint64_t room(uint32_t mtu) const {
    return shut() ? 0 : (tx_queue_->config.window_bytes - used() - 1) / cost(1, mtu) + 1;
  }
  /// How many full packets this sender could have in flight if it were alone.
  uint64_t size(uint32_t mtu) const { return (tx_queue_->config.window_bytes + on_path_) / cost(1, mtu); }

  void set_in_flight(uint64_t packets, uint64_t bytes, Time now) {
    const uint64_t before = std::exchange(in_flight_, cost(packets, bytes));
    if (in_flight_ < before || charged_ == 0) stale_at_ = now + kStaleAfter;
    charge(queued());
  }
  void note_arrived(uint64_t packets, uint64_t bytes, const RoundTrip& round_trip, Time now) {
    arrived_ += cost(packets, bytes);
    const Duration elapsed = now - measured_at_;
    if (elapsed < round_trip.smoothed()) return;
    const double share = std::chrono::duration<double>(round_trip.least()) / std::max(elapsed, Duration(1));
    on_path_ =
        std::max(on_path_ - on_path_ / 4, static_cast<uint64_t>(share * static_cast<double>(arrived_)));
    arrived_ = 0;
    measured_at_ = now;
  }

  /// Packets this old are in nobody's buffer. A sender whose peer is gone must not hold up the others.
  Time stale_at() const { return charged_ == 0 ? kNever : stale_at_; }
  void release() { charge(0); }

 private:
  static constexpr Duration kStaleAfter = std::chrono::milliseconds(50);

  uint64_t cost(uint64_t packets, uint64_t bytes) const {
    return bytes + packets * tx_queue_->config.packet_overhead;
  }
  uint64_t queued() const { return in_flight_ - std::min(in_flight_, on_path_); }
  uint64_t used() const { return std::max(tx_queue_->window_used(), queued()); }
  void charge(uint64_t amount) { tx_queue_->change_window_use(std::exchange(charged_, amount), amount); }

  TxQueue* tx_queue_;
  uint64_t in_flight_ = 0;
  uint64_t charged_ = 0;
  uint64_t on_path_ = 0;
  uint64_t arrived_ = 0;  ///< Since `measured_at_`.
  Time measured_at_;
  Time stale_at_;
};

}  // namespace verbena::engine
