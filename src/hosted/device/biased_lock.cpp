// The runtime's lock, for threads of which only one runs. None is ever its favourite.
#include "nic/runtime/biased_lock.hpp"

#include "hosted/kernel/scheduler.hpp"

namespace verbena::nic::runtime {

BiasedLock::BiasedLock() : has_barrier_(false) {}

bool BiasedLock::try_lock() { return plain_.try_lock(); }

bool BiasedLock::try_lock_until(Time deadline) {
  namespace kernel = hosted::kernel;
  // Time stands still within a verb, so the NIC first catches up with what the thread has spent.
  if (!kernel::is_in_kernel() && kernel::running().ahead != 0) kernel::in_kernel([] { kernel::spend({}); });
  return plain_.try_lock() || plain_.try_lock_until(deadline);
}

}  // namespace verbena::nic::runtime
