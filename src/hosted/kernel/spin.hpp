#pragma once

#include <sys/types.h>
#include <ucontext.h>

#include <cstdint>

namespace verbena::hosted::kernel {

/// Tells whether a thread that makes no calls is computing, or spins until memory changes.
///
/// A real timer nudges the thread, which then runs one instruction at a time. It spins if it goes round a
/// loop several times with the same registers, flags and top of the stack. It is stopped at the loop's lowest
/// address, so the moment of the nudge has no effect on the run.
///
/// A loop that counts while it waits never repeats its state. It is taken for a spin only after half a second
/// of processor time, and if its branches see the same flags in each round.
class SpinDetector {
 public:
  /// On the thread itself.
  void start(pid_t thread);
  void stop();

  void handle_nudge(ucontext_t& context);
  /// True if the thread is to be parked now.
  bool handle_step(ucontext_t& context);
  /// The thread leaves the kernel. `context` may be null.
  void handle_return(ucontext_t* context);
  /// A thread that was parked in a spin may well go on with it.
  void look_again(ucontext_t& context);

 private:
  /// The hashes of one round of a loop.
  struct Round {
    uint64_t state = 0;
    uint64_t branches = 0;
  };

  void begin_watch(ucontext_t& context, uint32_t steps);
  bool finish_round(const ucontext_t& context);

  int slow_timer_ = -1;
  int quick_timer_ = -1;
  bool quick_timer_armed_ = false;
  uint32_t quick_nudges_left_ = 0;  ///< A thread that has spun is likely to do so again.

  uint64_t calls_at_nudge_ = 0;
  uint32_t nudges_ = 0;  ///< Since the last call.
  int64_t first_nudge_at_ = 0;
  bool is_long_ = false;
  uintptr_t counting_loop_ = 0;

  // The loop that is being watched.
  uint32_t steps_left_ = 0;
  uint32_t steps_in_round_ = 0;
  uintptr_t anchor_ = 0;  ///< The lowest address so far, where each round starts.
  Round round_;
  Round last_round_;
  uint32_t same_states_ = 0;
  uint32_t same_branches_ = 0;
};

}  // namespace verbena::hosted::kernel
