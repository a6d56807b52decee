#pragma once

#include <poll.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <span>

#include "hosted/exchange/exchange.hpp"
#include "hosted/kernel/spin.hpp"

namespace verbena::hosted::kernel {

/// Linux's own sigset_t.
using SignalSet = uint64_t;

constexpr SignalSet signal_bit(int number) { return SignalSet{1} << (number - 1); }

struct Thread {
  static constexpr size_t kStackBytes = 512 << 10;

  Turn turn{0};
  pid_t id = 0;  ///< The one that the program sees.
  pid_t real_id = 0;
  /// This library's signal handlers run here, so that they leave no trace on the program's stack.
  char* stack = nullptr;
  ucontext_t* start_context = nullptr;
  int* cleared_at_exit = nullptr;
  std::atomic<uint32_t> exists{1};  ///< Linux clears it.

  // Its time.
  Picoseconds wake_at = 0;
  Picoseconds ahead = 0;       ///< What it has spent beyond the process's time.
  Picoseconds busy_since = 0;  ///< It has neither waited nor moved data since then.
  Picoseconds idle_since = 0;  ///< When `idle_calls` began.
  uint64_t idle_calls = 0;     ///< Polls in a row that found nothing.

  // What it waits for.
  Wait wait = Wait::kCost;
  std::span<pollfd> descriptors;
  const uint32_t* futex = nullptr;  ///< Null once it has been woken.
  uint32_t futex_value = 0;
  uint32_t futex_bits = 0;
  bool futex_is_shared = false;

  // Signals.
  SignalSet mask = 0;  ///< The program's. Known only while `all_blocked`.
  bool all_blocked = false;
  bool signalled = false;                           ///< One was sent to this very thread.
  stack_t alternate_stack{.ss_flags = SS_DISABLE};  ///< What the program believes it to be.

  SpinDetector spin;
};

}  // namespace verbena::hosted::kernel
