// The libc calls that could take SIGSEGV and SIGBUS away from guarded access.
#include <csignal>

#include "nic/preload/next.hpp"
#include "os/fault_signals.hpp"

namespace verbena::nic::preload {
namespace {

using Action = struct sigaction;

template <typename Call>
sighandler_t set_handler(int number, sighandler_t handler, unsigned flags, Call& call) {
  Action wanted{};
  wanted.sa_handler = handler;
  wanted.sa_flags = static_cast<int>(flags);
  Action old{};
  return handler != SIG_ERR && os::exchange_fault_action(number, &wanted, &old) ? old.sa_handler
                                                                                : call(number, handler);
}

}  // namespace

VERBENA_INTERPOSE(int, sigaction, (int number, const Action* wanted, Action* old)) {
  return os::exchange_fault_action(number, wanted, old) ? 0 : next_sigaction(number, wanted, old);
}

VERBENA_INTERPOSE(sighandler_t, signal, (int number, sighandler_t handler)) {
  return set_handler(number, handler, SA_RESTART, next_signal);
}
VERBENA_INTERPOSE_TWIN(signal, bsd_signal);

/// signal() is this one in a program that is compiled as standard C.
VERBENA_INTERPOSE(sighandler_t, sysv_signal, (int number, sighandler_t handler)) {
  return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, next_sysv_signal);
}
VERBENA_INTERPOSE_TWIN(sysv_signal, __sysv_signal);

VERBENA_INTERPOSE(int, sigprocmask, (int how, const sigset_t* wanted, sigset_t* old)) {
  return os::change_signal_mask(next_sigprocmask.get(), how, wanted, old);
}

VERBENA_INTERPOSE(int, pthread_sigmask, (int how, const sigset_t* wanted, sigset_t* old)) {
  return os::change_signal_mask(next_pthread_sigmask.get(), how, wanted, old);
}

namespace {

/// A first use may come from a signal handler, or from a child of vfork.
[[gnu::constructor]] void find_signal_calls() {
  find_now(next_sigaction, next_signal, next_sysv_signal, next_sigprocmask, next_pthread_sigmask);
}

}  // namespace
}  // namespace verbena::nic::preload
