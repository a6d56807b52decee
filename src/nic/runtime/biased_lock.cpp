#include "nic/runtime/biased_lock.hpp"

#include <linux/membarrier.h>

#include <cerrno>
#include <utility>

#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

using namespace std::chrono_literals;

/// Enough to pay for the barrier that ends a favour.
constexpr uint32_t kStreakForFavour = 4096;
constexpr Duration kSpinForFavourite = 5us;
constexpr Duration kNapForFavourite = 10us;
/// No store stays unseen for this long.
constexpr Duration kStoresSettle = 2ms;

/// Changed only with some BiasedLock held, and a process has one in use.
constinit std::atomic<uint8_t> seats_taken = 0;

bool membarrier(int command) {
  const int saved = errno;
  const bool done = syscall(SYS_membarrier, command, 0, 0) == 0;
  errno = saved;
  return done;
}

}  // namespace

BiasedLock::BiasedLock()
    : has_barrier_(!os::has_thread_sanitizer() && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {}

bool BiasedLock::try_lock() {
  const uint8_t favourite = favourite_.load(std::memory_order_relaxed);
  if (favourite != kNobody && inside_[favourite].load(std::memory_order_relaxed)) return false;
  return plain_.try_lock() && enter(Time());
}

bool BiasedLock::try_lock_until(Time deadline) {
  return (plain_.try_lock() || plain_.try_lock_until(deadline)) && enter(deadline);
}

void BiasedLock::let_waiter_in() {
  // Waiters behind a favourite have a thread before them that is already ending the favour.
  if (inside_[own_seat].load(std::memory_order_relaxed)) return;
  plain_.let_waiter_in();
  enter(kNever);
}

bool BiasedLock::enter(Time deadline) {
  if (favourite_.load(std::memory_order_relaxed) != kNobody && !end_favour(deadline)) {
    plain_.unlock();
    return false;
  }
  streak_ = last_holder_.load(std::memory_order_relaxed) == &own_seat ? streak_ + 1 : 0;
  last_holder_.store(&own_seat, std::memory_order_relaxed);
  if (streak_ < kStreakForFavour || !has_barrier_) return true;
  streak_ = 0;
  if (own_seat == 0 && seats_taken < kNobody - 1) own_seat = ++seats_taken;
  if (own_seat != 0) favourite_.store(own_seat, std::memory_order_relaxed);
  return true;
}

bool BiasedLock::end_favour(Time deadline) {
  const uint8_t favourite = favourite_.exchange(kNobody);
  if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    // The program has since forbidden the call.
    has_barrier_ = false;
    os::nap(kStoresSettle);
  }
  for (const Time start = os::now(); inside_[favourite].load(std::memory_order_acquire);) {
    const Time now = os::now();
    if (now >= deadline) {
      favourite_ = favourite;
      return false;
    }
    now - start < kSpinForFavourite ? os::relax() : os::nap(kNapForFavourite);
  }
  return true;
}

}  // namespace verbena::nic::runtime
