#pragma once

#include <functional>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {

/// Makes `attempt`, which never blocks, until it gives something other than `nothing`. In between the thread
/// is parked until one of `descriptors` is ready. Gives `nothing` at the deadline.
template <typename Attempt>
long wait_for(std::span<pollfd> descriptors, Picoseconds deadline, bool restartable, long nothing,
              Attempt attempt) {
  if (deadline <= now()) {
    const long result = attempt();
    if (result == nothing) spend_idle(Wait::kPolling, {});
    return result;
  }
  for (;; park(Wait::kDescriptor, deadline)) {
    if (const long result = attempt(); result != nothing || now() >= deadline) return result;
    if (const long interrupted = interruption(restartable)) return interrupted;
    ++exchange().fruitless_calls;
    running().descriptors = descriptors;
  }
}

/// Makes a call on one descriptor that would block, as the descriptor's own flags and time-out allow.
/// `events` is POLLIN or POLLOUT.
long wait_on(int descriptor, short events, bool may_wait, const std::function<long()>& attempt);

}  // namespace verbena::hosted::kernel
