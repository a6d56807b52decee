#pragma once

#include <algorithm>

#include "sim/fabric/alarm.hpp"
#include "sim/fabric/appointments.hpp"

namespace verbena::sim {

/// Wakes the nodes, and tells each how far it may run ahead of the event queue.
class Scheduler {
 public:
  explicit Scheduler(EventQueue& events) : events_(events) {}

  Picoseconds now() const { return to_picoseconds(events_.now()); }
  Alarm make_alarm(NodeId node) { return {node, events_, wakes_}; }
  /// The times at which the fabric changes. No node runs past one.
  Appointments& changes() { return changes_; }
  /// How far a node may run that wants to be `lead` ahead: through this nanosecond at least, but not to
  /// the next sample or change.
  Picoseconds horizon(Picoseconds lead) const {
    return std::max(now() + kNanosecond,
                    std::min({now() + lead, to_picoseconds(events_.limit()), changes_.next()}));
  }

 private:
  EventQueue& events_;
  Pool<Wake> wakes_;
  Appointments changes_;
};

}  // namespace verbena::sim
