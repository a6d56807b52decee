#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/time.hpp"

namespace verbena::lib {

/// Says that something changed. A waiter reads version(), checks its condition, and then spins on the
/// version or sleeps. It is 8 bytes, and raising it costs no system call unless somebody sleeps.
class Signal {
 public:
  uint32_t version() const { return version_.load(); }
  void raise() {
    ++version_;
    if (sleepers_.load() != 0) wake();
  }
  /// Until the version is no longer `seen`, or for `limit`, or for less.
  void sleep(uint32_t seen, Duration limit);

 private:
  void wake();

  std::atomic<uint32_t> version_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace verbena::lib
