#pragma once

#include <ucontext.h>

#include <csignal>

// Shares SIGSEGV and SIGBUS with the program. The kernel has our handler, and leaves the two unblocked in
// each thread that asks. The program sees the actions and masks that it set, and gets every signal that is
// not ours.
namespace verbena::os {

/// Gets each fault first. True if it was ours, and `context` says where to go on. It may also jump away.
using FaultCatcher = bool (*)(ucontext_t& context);

/// Installs our handler, unless it is in place.
void catch_faults(FaultCatcher catcher);

/// Whether this thread is known to have the two signals unblocked.
[[gnu::tls_model("initial-exec")]] constinit inline thread_local bool fault_signals_open = false;

/// Unblocks the two in this thread. One that the program had left pending is taken, and sent again when this
/// ends; otherwise they stay open.
class FaultSignalsOpener {
 public:
  FaultSignalsOpener();
  FaultSignalsOpener(const FaultSignalsOpener&) = delete;
  FaultSignalsOpener& operator=(const FaultSignalsOpener&) = delete;
  ~FaultSignalsOpener();
};

/// The program's sigaction(). False if the call is the kernel's to answer.
bool exchange_fault_action(int number, const struct sigaction* wanted, struct sigaction* old);

/// The program's pthread_sigmask() or sigprocmask(), of which `change` is libc's.
int change_signal_mask(int (*change)(int, const sigset_t*, sigset_t*), int how, const sigset_t* wanted,
                       sigset_t* old);

}  // namespace verbena::os
