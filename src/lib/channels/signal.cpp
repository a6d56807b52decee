#include "lib/channels/signal.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/clock.hpp"

namespace verbena::lib {

// std::atomic::wait has no time limit, so this uses the futex directly.
void Signal::sleep(uint32_t seen, Duration limit) {
  const timespec time = os::to_timespec(limit);
  ++sleepers_;
  syscall(SYS_futex, &version_, FUTEX_WAIT_PRIVATE, seen, &time);
  --sleepers_;
}

void Signal::wake(int sleepers) { syscall(SYS_futex, &version_, FUTEX_WAKE_PRIVATE, sleepers); }

}  // namespace verbena::lib
