#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::lib {

/// Says that something changed. A waiter makes a Watch, reads version(), checks its condition, and then spins
/// on the version or sleeps. The change must be made under a lock that the waiter takes too, or be
/// sequentially consistent. Raising it costs one load while nobody watches, and no system call unless
/// somebody sleeps.
class Signal {
 public:
  class Watch {
   public:
    explicit Watch(Signal& signal) : signal_(signal) { ++signal.watchers_; }
    ~Watch() { --signal_.watchers_; }
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;

   private:
    Signal& signal_;
  };

  uint32_t version() const { return version_.load(); }
  /// Those that spin always see it. Of those that sleep, it wakes `sleepers` at most.
  void raise(int sleepers = INT32_MAX) {
    if (watchers_.load() == 0) return;
    ++version_;
    if (sleepers != 0 && sleepers_.load() != 0) wake(sleepers);
  }
  /// Until the version is no longer `seen`, or for `limit`, or for less.
  void sleep(uint32_t seen, Duration limit);

 private:
  void wake(int sleepers);

  std::atomic<uint32_t> version_ = 0;
  std::atomic<uint32_t> watchers_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace verbena::lib
