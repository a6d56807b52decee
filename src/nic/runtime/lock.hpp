#pragma once

#include <atomic>

#include "core/base/time.hpp"
#include "os/sanitizers.hpp"

namespace verbena::nic::runtime {

/// A lock for short critical sections. Releasing is a plain store; a waiter spins, and then sleeps.
class Lock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait(kNever);
    }
    os::announce_acquired(this);
  }
  bool try_lock() {
    if (is_held() || held_.exchange(true, std::memory_order_acquire)) return false;
    os::announce_acquired(this);
    return true;
  }
  bool try_lock_until(Time deadline) { return wait(deadline); }
  void unlock() {
    os::announce_releasing(this);
    held_.store(false, std::memory_order_release);
    if (has_sleeper_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      wake_sleepers();
    }
  }
  bool is_held() const { return held_.load(std::memory_order_relaxed); }

  /// A thread that takes the lock in a tight loop should stand back while this holds.
  bool contended() const { return waiters_.load(std::memory_order_relaxed) != 0; }
  /// For the holder: hands the lock to a waiter that is spinning, and takes it again.
  void let_waiter_in();

 private:
  [[gnu::noinline]] bool wait(Time deadline);
  [[gnu::noinline]] void wake_sleepers();

  std::atomic<bool> held_{false};
  std::atomic<uint32_t> has_sleeper_{0};  ///< A futex.
  std::atomic<int> waiters_{0};
};

}  // namespace verbena::nic::runtime
