#pragma once

#include <csignal>
#include <map>

#include "hosted/exchange/exchange.hpp"

namespace verbena::hosted::kernel {

/// A process's alarm, interval timers, POSIX timers and timer descriptors.
class Timers {
 public:
  enum class Kind : uint8_t { kInterval, kPosix, kDescriptor };
  /// With the number by which the program knows it.
  using Name = std::pair<Kind, int>;

  struct Timer {
    clockid_t clock = CLOCK_MONOTONIC;
    sigevent event{};
    Picoseconds deadline = kEndOfTime;
    Picoseconds period = 0;
  };

  Timer* find(Name name);
  void set(Name name, const Timer& timer);
  void erase(Name name);

  Picoseconds next() const { return next_; }
  void fire(Picoseconds now);

 private:
  void find_next();

  std::map<Name, Timer> timers_;
  Picoseconds next_ = kEndOfTime;
};

}  // namespace verbena::hosted::kernel
