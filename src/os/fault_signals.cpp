#include "os/fault_signals.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "os/saved_errno.hpp"

namespace verbena::os {
namespace {

using Action = struct sigaction;

constexpr std::array kFaultSignals = {SIGSEGV, SIGBUS};

/// As in the kernel's masks.
constexpr uint64_t signal_bit(int number) { return uint64_t{1} << (number - 1); }
constexpr uint64_t kFaultBits = signal_bit(SIGSEGV) | signal_bit(SIGBUS);

/// What the program has set for one signal. A handler on another thread may be reading an earlier version.
class ProgramAction {
 public:
  Action get() const { return versions_[current_ % versions_.size()]; }
  void set(const Action& action) {
    const unsigned version = ++latest_;
    versions_[version % versions_.size()] = action;
    current_ = version;
  }

 private:
  std::array<Action, 4> versions_{};
  std::atomic<unsigned> latest_ = 0;
  std::atomic<unsigned> current_ = 0;
};

constinit std::array<ProgramAction, kFaultSignals.size()> program_actions;
constinit FaultCatcher fault_catcher = nullptr;
/// libc's, which this library may be hiding.
constinit decltype(&sigaction) system_sigaction = nullptr;
/// The process whose actions these are. A child of vfork shares the memory, and has actions of its own.
constinit std::atomic<pid_t> catching_process = 0;
/// Those that the program has blocked in this thread, and we have opened.
[[gnu::tls_model("initial-exec")]] constinit thread_local uint64_t opened_bits = 0;

/// What a FaultSignalsOpener has taken: those sent to the thread, and those sent to the process.
struct Taken {
  bool is_taking = false;
  uint64_t thread_bits = 0;
  uint64_t process_bits = 0;
};
[[gnu::tls_model("initial-exec")]] constinit thread_local Taken taken;

ProgramAction& program_action(int number) { return program_actions[number == SIGBUS]; }
bool is_handler(const Action& action) { return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN; }

uint64_t change_kernel_mask(int how, uint64_t bits) {
  uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, how, &bits, &old, sizeof bits);
  return old;
}

void end_by_default(int number, bool was_sent) {
  const Action fatal{};
  system_sigaction(number, &fatal, nullptr);
  // A true fault happens again on return, so the core file shows its real place.
  if (was_sent) raise(number);
}

/// The program has blocked it here, so it must wait, or go to another thread.
void send_again(int number, bool to_thread) {
  const SavedErrno saved;
  change_kernel_mask(SIG_BLOCK, signal_bit(number));
  opened_bits &= ~signal_bit(number);
  fault_signals_open = false;
  to_thread ? raise(number) : kill(getpid(), number);
}

void decline(int number, bool to_thread, ucontext_t& context) {
  if (taken.is_taking) {
    (to_thread ? taken.thread_bits : taken.process_bits) |= signal_bit(number);
    return;
  }
  sigaddset(&context.uc_sigmask, number);
  send_again(number, to_thread);
}

void handle_fault_signal(int number, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const bool was_sent = info->si_code <= 0;
  if (!was_sent && fault_catcher(context)) return;
  if ((opened_bits & signal_bit(number)) != 0) {
    return was_sent ? decline(number, info->si_code == SI_TKILL, context) : end_by_default(number, false);
  }
  const Action action = program_action(number).get();
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (!is_handler(action)) return end_by_default(number, was_sent);
  if ((action.sa_flags & SA_RESETHAND) != 0) program_action(number).set({});
  // The handler may jump out, and leave the signal blocked.
  fault_signals_open = false;
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, info, raw_context)
                                      : action.sa_handler(number);
  fault_signals_open = false;
}

/// Ours runs on the stack and with the mask that the program's handler expects.
void stand_in_for(int number, const Action& wanted) {
  program_action(number).set(wanted);
  Action ours{};
  ours.sa_flags = SA_ONSTACK | SA_RESTART;
  if (is_handler(wanted)) ours = wanted;
  ours.sa_sigaction = handle_fault_signal;
  ours.sa_flags = static_cast<int>((ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND);
  system_sigaction(number, &ours, nullptr);
}

}  // namespace

void catch_faults(FaultCatcher catcher) {
  static std::atomic_flag installed;
  if (installed.test_and_set()) return;
  fault_catcher = catcher;
  system_sigaction = reinterpret_cast<decltype(system_sigaction)>(dlsym(RTLD_NEXT, "sigaction"));
  // libc comes first where a program has loaded this library by name.
  if (system_sigaction == nullptr) system_sigaction = sigaction;
  for (const int number : kFaultSignals) {
    Action earlier{};
    system_sigaction(number, nullptr, &earlier);
    stand_in_for(number, earlier);
  }
  catching_process = getpid();
  pthread_atfork(nullptr, nullptr, [] { catching_process = getpid(); });
}

FaultSignalsOpener::FaultSignalsOpener() {
  // In this order, since a pending signal comes as soon as it is unblocked.
  taken = {.is_taking = true};
  opened_bits |= change_kernel_mask(SIG_BLOCK, 0) & kFaultBits;
  fault_signals_open = true;
  change_kernel_mask(SIG_UNBLOCK, kFaultBits);
}

FaultSignalsOpener::~FaultSignalsOpener() {
  taken.is_taking = false;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  for (const int number : kFaultSignals) {
    if ((taken.thread_bits & signal_bit(number)) != 0) send_again(number, true);
    if ((taken.process_bits & signal_bit(number)) != 0) send_again(number, false);
  }
}

bool exchange_fault_action(int number, const Action* wanted, Action* old) {
  if ((number != SIGSEGV && number != SIGBUS) || catching_process != getpid()) return false;
  const Action earlier = program_action(number).get();
  if (wanted != nullptr) stand_in_for(number, *wanted);
  if (old != nullptr) *old = earlier;
  return true;
}

int change_signal_mask(int (*change)(int, const sigset_t*, sigset_t*), int how, const sigset_t* wanted,
                       sigset_t* old) {
  uint64_t named = 0;
  for (const int number : kFaultSignals) {
    if (wanted != nullptr && sigismember(wanted, number) == 1) named |= signal_bit(number);
  }
  const uint64_t opened = opened_bits;
  opened_bits &= wanted != nullptr && how == SIG_SETMASK ? 0 : ~named;
  if (named != 0 && how != SIG_UNBLOCK) fault_signals_open = false;
  const int result = change(how, wanted, old);
  for (const int number : kFaultSignals) {
    if (result == 0 && old != nullptr && (opened & signal_bit(number)) != 0) sigaddset(old, number);
  }
  return result;
}

}  // namespace verbena::os
