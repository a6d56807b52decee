// A thread that waits on a futex in shared memory cannot be seen from other processes. It wakes once the word
// has changed, which every lock of the C library does before it wakes anybody.
#include "hosted/kernel/futex.hpp"

#include <linux/futex.h>

#include <climits>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/clocks.hpp"
#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {
namespace {

long wait_on_futex(const uint32_t* address, uint32_t value, uint32_t bits, bool shared,
                   Picoseconds deadline) {
  if (*address != value) return -EAGAIN;
  Thread& self = running();
  self.futex = address;
  self.futex_value = value;
  self.futex_bits = bits;
  self.futex_is_shared = shared;
  ++exchange().fruitless_calls;
  long result = 0;
  while (self.futex != nullptr && !(shared && *address != value) && result == 0) {
    result = now() >= deadline ? -ETIMEDOUT : interruption(deadline == kEndOfTime);
    if (result == 0) park(Wait::kFutex, deadline);
  }
  self.futex = nullptr;
  return result;
}

}  // namespace

long wake_futex(const void* address, int most, uint32_t bits) {
  const auto& threads = this_process->threads;
  const size_t first = own_entry().random.below(threads.size());
  long woken = 0;
  for (size_t step = 0; step < threads.size() && woken < most; ++step) {
    Thread& thread = *threads[(first + step) % threads.size()];
    if (thread.futex != address || (thread.futex_bits & bits) == 0) continue;
    thread.futex = nullptr;
    wake(thread, now() + wake_up_delay());
    ++woken;
  }
  return woken;
}

Outcome handle_futex_call(Call& call) {
  if (call.number != SYS_futex) return std::nullopt;
  const auto* address = call.at<const uint32_t*>(0);
  const int operation = call.at(1) & FUTEX_CMD_MASK;
  const bool shared = (call.at(1) & FUTEX_PRIVATE_FLAG) == 0;
  const auto* timeout = call.at<const timespec*>(3);
  const clockid_t clock = (call.at(1) & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  if (operation == FUTEX_WAIT)
    return wait_on_futex(address, call.at(2), UINT32_MAX, shared, deadline_after(timeout));
  if (operation == FUTEX_WAIT_BITSET) {
    const Picoseconds deadline = timeout != nullptr ? deadline_at(clock, *timeout) : kEndOfTime;
    return wait_on_futex(address, call.at(2), call.at(5), shared, deadline);
  }
  if (shared) note_change();
  switch (operation) {
    case FUTEX_WAKE: return wake_futex(address, call.at(2));
    case FUTEX_WAKE_BITSET: return wake_futex(address, call.at(2), call.at(5));
    // A waiter must put up with being woken early, so none needs moving to the other word.
    case FUTEX_CMP_REQUEUE: return *address != call.at<uint32_t>(5) ? -EAGAIN : wake_futex(address, INT_MAX);
    case FUTEX_REQUEUE: return wake_futex(address, INT_MAX);
    // The C library asks in this way whether there are locks with priority inheritance.
    case FUTEX_UNLOCK_PI: return -ENOSYS;
    default: abandon_run(fmt::format("used futex operation {}, which cannot run in virtual time", operation));
  }
}

}  // namespace verbena::hosted::kernel
