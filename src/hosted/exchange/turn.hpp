#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <ctime>

#include "hosted/exchange/exchange.hpp"

// Passing the turn. `Call` makes a real system call, and returns a negative number if that fails.
namespace verbena::hosted {

template <typename Call>
void give_turn(Turn& turn, Call call) {
  turn.store(1, std::memory_order_release);
  call(SYS_futex, &turn, FUTEX_WAKE, 1, nullptr);
}

/// Waits once. False if the time passed or a signal came.
template <typename Call>
bool take_turn(Turn& turn, Call call, const timespec* patience = nullptr) {
  if (turn.load(std::memory_order_acquire) == 0) call(SYS_futex, &turn, FUTEX_WAIT, 0, patience);
  return turn.exchange(0, std::memory_order_acquire) != 0;
}

}  // namespace verbena::hosted
