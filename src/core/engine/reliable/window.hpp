#pragma once

#include <algorithm>
#include <cstdint>

#include "core/engine/scheduling/lane.hpp"

namespace verbena::engine {

/// One sender's share of its lane's window.
class Window {
 public:
  explicit Window(Lane& lane) : lane_(lane) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { release(); }

  bool limited() const { return lane_.config.window_bytes != 0; }
  /// Whether this sender alone has filled it. Otherwise it has to wait for others.
  bool filled_alone() const { return in_flight_ >= lane_.config.window_bytes; }
  /// How many full packets may still go. The last may overshoot.
  uint64_t room(uint32_t mtu) const {
    const uint64_t used = std::max(lane_.window_used(), in_flight_);
    const uint64_t size = lane_.config.window_bytes;
    return used >= size ? 0 : (size - used - 1) / (mtu + lane_.config.packet_overhead) + 1;
  }
  bool shut() const {
    return limited() && std::max(lane_.window_used(), in_flight_) >= lane_.config.window_bytes;
  }

  void set_in_flight(uint64_t packets, uint64_t bytes, Time now) {
    const uint64_t before = std::exchange(in_flight_, bytes + packets * lane_.config.packet_overhead);
    if (in_flight_ < before || charged_ == 0) stale_at_ = now + kStaleAfter;
    charge(in_flight_);
  }

  /// Packets this old are in nobody's buffer. A sender whose peer is gone must not hold up the others.
  Time stale_at() const { return charged_ == 0 ? kNever : stale_at_; }
  void release() { charge(0); }

 private:
  static constexpr Duration kStaleAfter = std::chrono::milliseconds(50);

  void charge(uint64_t amount) { lane_.change_window_use(std::exchange(charged_, amount), amount); }

  Lane& lane_;
  uint64_t in_flight_ = 0;
  uint64_t charged_ = 0;
  Time stale_at_;
};

}  // namespace verbena::engine
