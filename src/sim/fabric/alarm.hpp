#pragma once

#include <cstdint>
#include <vector>

#include "sim/fabric/event_queue.hpp"
#include "sim/fabric/pool.hpp"
#include "sim/model/topology.hpp"

namespace verbena::sim {

struct Wake : Event {
  NodeId node = 0;
};

/// Makes sure that a node runs at a time, or sooner. A wake is never taken back: it finds nothing to do.
class Alarm {
 public:
  Alarm(NodeId node, EventQueue& events, Pool<Wake>& wakes) : node_(node), events_(events), wakes_(wakes) {}

  void set(Picoseconds time) {
    if (time < earliest_) [[unlikely]] {
      schedule(time);
    }
  }

  void note_rung(Wake& wake) {
    wakes_.give_back(wake);
    earliest_ = later_.back();
    later_.pop_back();
  }

 private:
  [[gnu::noinline]] void schedule(Picoseconds time) {
    later_.push_back(earliest_);
    earliest_ = time - time % kNanosecond;
    Wake& wake = wakes_.take();
    wake.kind = EventKind::kWake;
    wake.node = node_;
    events_.schedule(wake, earliest_);
  }

  Picoseconds earliest_ = kEndOfTime;
  std::vector<Picoseconds> later_;  ///< The other wakes that are scheduled, the earliest last.
  NodeId node_;
  EventQueue& events_;
  Pool<Wake>& wakes_;
};

}  // namespace verbena::sim
