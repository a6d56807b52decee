#pragma once

#include <cstdint>
#include <vector>

#include "core/base/time.hpp"

namespace verbena::engine {

class Timers;

/// Something with deadlines. Its alarm only moves earlier, so pushing a deadline back costs nothing: the
/// alarm rings early, and handle_timer() looks at the real deadlines and sets it again.
class Timed {
 public:
  explicit Timed(Timers& timers) : timers_(timers) {}
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;

  virtual void handle_timer(Time now) = 0;

 protected:
  ~Timed() { cancel_alarm(); }

  void set_alarm(Time time) {
    if (time < alarm_) advance_alarm(time);
  }
  void cancel_alarm();

 private:
  friend class Timers;
  void advance_alarm(Time time);

  Timers& timers_;
  Time alarm_ = kNever;
  uint32_t heap_index_ = 0;
};

/// A binary heap of alarms.
class Timers {
 public:
  Time next() const { return heap_.empty() ? kNever : heap_.front()->alarm_; }
  void ring(Time now);

 private:
  friend class Timed;
  /// Puts `timed` in the vacant place `index`, or as far above or below it as its alarm belongs.
  void settle(Timed& timed, uint32_t index);

  std::vector<Timed*> heap_;
};

}  // namespace verbena::engine
