#pragma once

#include <optional>
#include <vector>
#include "sim/fabric/port.hpp"

namespace verbena::sim {

/// Times the pauses that a switch's ports are under.
class PauseWatchdog {
 public:
  struct Pause {
    Port* port = nullptr;
    uint8_t priority = 0;
    Picoseconds deadline = 0;
  };

  /// With no patience it times nothing.
  explicit PauseWatchdog(std::optional<Duration> patience)
      : patience_(patience ? to_picoseconds(*patience) : 0) {}

  /// To be called, in the order of their times, whenever a port's pauses may have changed.
  void note(Port& port, PrioritySet paused_before, Picoseconds now) {
    if (patience_ == 0) return;
    port.discarding &= port.paused;
    std::erase_if(pauses_, [&](const Pause& one) {
      return one.port == &port && (port.paused & only(one.priority)) == 0;
    });
    for (uint8_t priority = 0; priority < kPriorities; ++priority) {
      if ((port.paused & ~paused_before & only(priority)) != 0)
        pauses_.push_back({&port, priority, now + patience_});
    }
  }

  Picoseconds next_deadline() const { return pauses_.empty() ? kEndOfTime : pauses_.front().deadline; }
  /// The pause whose deadline is next.
  Pause take() {
    const Pause first = pauses_.front();
    pauses_.erase(pauses_.begin());
    return first;
  }

 private:
  Picoseconds patience_;
  std::vector<Pause> pauses_;
};

}  // namespace verbena::sim
