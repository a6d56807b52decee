#include "nic/runtime/lock.hpp"

#include <linux/futex.h>

#include "os/saved_errno.hpp"
#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

constexpr int kLockSpins = 100;
constexpr Duration kLockNap = std::chrono::microseconds(10);
/// No fence follows a release, so in theory it can miss a sleeper.
constexpr Duration kLongestLockSleep = std::chrono::milliseconds(5);

void futex(std::atomic<uint32_t>& word, int operation, int value, const timespec* timeout) {
  const os::SavedErrno saved;
  syscall(SYS_futex, &word, operation, value, timeout);
}

}  // namespace

bool Lock::wait(Time deadline) {
  ++waiters_;
  bool taken = false;
  while (true) {
    for (int i = 0; i < kLockSpins && !(taken = try_lock()); ++i) os::relax();
    if (taken || os::now() >= deadline) break;
    // The holder may need this very core: waking a thread often hands it the waker's.
    has_sleeper_ = 1;
    const timespec timeout = os::to_timespec(kLongestLockSleep);
    if (held_) futex(has_sleeper_, FUTEX_WAIT_PRIVATE, 1, &timeout);
  }
  --waiters_;
  return taken;
}

void Lock::wake_sleepers() {
  has_sleeper_ = 0;
  futex(has_sleeper_, FUTEX_WAKE_PRIVATE, INT32_MAX, nullptr);
}

void Lock::let_waiter_in() {
  unlock();
  const auto is_untaken = [&] { return contended() && !held_.load(std::memory_order_relaxed); };
  for (int i = 0; i < kLockSpins && is_untaken(); ++i) os::relax();
  // The waiter is still waking, or needs this very core.
  if (is_untaken()) os::nap(kLockNap);
  lock();
}

}  // namespace verbena::nic::runtime
