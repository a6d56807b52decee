#pragma once

#include <atomic>
#include <thread>

namespace verbena::lib {

/// For sections of a few instructions on each message's path: one atomic operation, where a mutex has two.
class SpinLock {
 public:
  void lock() {
    // A holder that is not done at once has lost its core.
    for (int tries = 0;
         taken_.load(std::memory_order_relaxed) || taken_.exchange(true, std::memory_order_acquire);) {
      if (++tries > kTriesBeforeYielding) std::this_thread::yield();
    }
  }
  void unlock() { taken_.store(false, std::memory_order_release); }

 private:
  static constexpr int kTriesBeforeYielding = 2000;

  std::atomic<bool> taken_ = false;
};

}  // namespace verbena::lib
