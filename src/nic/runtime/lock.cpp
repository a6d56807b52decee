#include "nic/runtime/lock.hpp"

#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

constexpr int kLockSpins = 100;
constexpr Duration kLockNap = std::chrono::microseconds(10);

}  // namespace

bool Lock::wait(Time deadline) {
  ++waiters_;
  bool taken = false;
  while (true) {
    for (int i = 0; i < kLockSpins && !(taken = try_lock()); ++i) os::relax();
    if (taken || os::now() >= deadline) break;
    // A yield could lose the core for milliseconds.
    os::nap(kLockNap);
  }
  --waiters_;
  return taken;
}

void Lock::let_waiter_in() {
  unlock();
  const auto is_untaken = [&] { return contended() && !held_.load(std::memory_order_relaxed); };
  for (int i = 0; i < kLockSpins && is_untaken(); ++i) os::relax();
  // The waiter is napping, or needs this very core.
  if (is_untaken()) os::nap(kLockNap);
  lock();
}

}  // namespace verbena::nic::runtime
