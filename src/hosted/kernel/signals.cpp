#include "hosted/kernel/signals.hpp"

#include <bit>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/clocks.hpp"
#include "hosted/kernel/identity.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr unsigned long kHasRestorer = 0x04000000;
constexpr int kLastSignal = 64;
constexpr SignalSet kIgnoredByDefault =
    signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH) | signal_bit(SIGCONT);
constexpr SignalSet kStopSignals =
    signal_bit(SIGSTOP) | signal_bit(SIGTSTP) | signal_bit(SIGTTIN) | signal_bit(SIGTTOU);

/// Linux's own struct sigaction.
struct Action {
  SignalHandler handler = nullptr;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  SignalSet mask = 0;

  bool is_default() const { return handler == nullptr; }
  bool ignores() const { return reinterpret_cast<uintptr_t>(handler) == 1; }
};

constinit std::array<Action, NSIG> recorded_actions{};

bool is_own(int number) { return (signal_bit(number) & kOwnSignals) != 0; }

long set_real_action(int number, const Action* action, Action* old = nullptr) {
  return real(SYS_rt_sigaction, number, action, old, sizeof(SignalSet));
}

SignalSet pending_signals() {
  block_signals();
  SignalSet pending = 0;
  real(SYS_rt_sigpending, &pending, sizeof pending);
  return pending & ~kOwnSignals;
}

long take_signal(SignalSet wanted, siginfo_t* info) {
  const timespec no_time{};
  return real(SYS_rt_sigtimedwait, &wanted, info, &no_time, sizeof wanted);
}

void name_sender_virtually(siginfo_t& info) {
  const bool has_sender = info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_signo == SIGCHLD;
  if (has_sender) info.si_pid = virtual_id(info.si_pid);
}

/// Stands before each handler that is told who sent its signal.
void call_informed_handler(int number, siginfo_t* info, void* context) {
  name_sender_virtually(*info);
  recorded_actions[number].handler(number, info, context);
}

long change_action(int number, const Action* given, Action* old) {
  if (number < 1 || number > kLastSignal) return -EINVAL;
  const Action recorded = recorded_actions[number];
  Action before = recorded;
  if (!is_own(number)) {
    Action action = given != nullptr ? *given : Action();
    const bool is_informed = (action.flags & SA_SIGINFO) != 0 && !action.is_default() && !action.ignores();
    action = {is_informed ? call_informed_handler : action.handler, action.flags | kHasRestorer,
              verbena_signal_return, action.mask & ~kOwnSignals};
    if (const long failure = set_real_action(number, given != nullptr ? &action : nullptr, &before))
      return failure;
    if (before.handler == call_informed_handler) before.handler = recorded.handler;
  }
  if (given != nullptr) recorded_actions[number] = *given;
  if (old != nullptr) *old = before;
  return 0;
}

long change_mask(int how, const SignalSet* given, SignalSet* old) {
  SignalSet& mask = running().mask;
  const SignalSet before = mask;
  if (given != nullptr) {
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    mask = (how == SIG_BLOCK ? mask | *given : how == SIG_UNBLOCK ? mask & ~*given : *given) & ~kOwnSignals;
  }
  if (old != nullptr) *old = before;
  return 0;
}

long suspend(std::optional<SignalSet> mask) {
  const SignalSet before = running().mask;
  running().mask = mask.value_or(before) & ~kOwnSignals;
  while (interruption(false) == 0) park(Wait::kSignal, kEndOfTime);
  deliver_under_present_mask();
  running().mask = before;
  return -EINTR;
}

long wait_for_signal(SignalSet wanted, siginfo_t* info, const timespec* timeout) {
  for (const Picoseconds deadline = deadline_after(timeout);; park(Wait::kSignal, deadline)) {
    if (const long number = take_signal(wanted & ~kOwnSignals, info); number > 0) {
      if (info != nullptr) name_sender_virtually(*info);
      return number;
    }
    if (now() >= deadline) return -EAGAIN;
    if (interruption(false) != 0) return -EINTR;
  }
}

long send_real_signal(ProcessEntry& target, Thread* thread, int number, const siginfo_t* info) {
  if (thread == nullptr) {
    return info != nullptr ? real(SYS_rt_sigqueueinfo, target.real_id, number, info)
                           : real(SYS_kill, target.real_id, number);
  }
  thread->signalled = true;
  return info != nullptr ? real(SYS_rt_tgsigqueueinfo, target.real_id, thread->real_id, number, info)
                         : real(SYS_tgkill, target.real_id, thread->real_id, number);
}

/// The process must be gone before anybody can look, or the run would depend on how long that takes.
void kill_now(ProcessEntry& target) {
  if (&target == &own_entry()) ask_simulator(Request::kExit);
  pollfd gone{static_cast<int>(real(SYS_pidfd_open, target.real_id, 0)), POLLIN, 0};
  real(SYS_kill, target.real_id, SIGKILL);
  while (gone.fd >= 0 && real(SYS_poll, &gone, 1, -1) == -EINTR) {
  }
  real(SYS_close, gone.fd);
  target.ended = true;
}

long send_signal(ProcessEntry& target, Thread* thread, int number, const siginfo_t* info) {
  if (number < 0 || number > kLastSignal) return -EINVAL;
  // It may be one that nobody has waited for yet. Nothing is sent, in case its id has been given out again.
  if (target.ended) return is_unreaped_child(target) ? 0 : -ESRCH;
  if (number == 0) return 0;
  if ((signal_bit(number) & kStopSignals) != 0)
    abandon_run("sent a stop signal, which cannot work in virtual time");
  block_signals();
  target.signalled = true;
  &target == &own_entry() ? note_own_change() : note_change();
  if (number == SIGKILL) {
    kill_now(target);
  } else if (is_own(number)) {
    target.sent_fault = static_cast<uint8_t>(number);
  } else {
    return send_real_signal(target, thread, number, info);
  }
  return 0;
}

/// Only processes of the run can be reached.
long signal_processes(pid_t id, int number, const siginfo_t* info) {
  if (id > 0) {
    ProcessEntry* target = find_process(id);
    return target != nullptr ? send_signal(*target, nullptr, number, info) : -ESRCH;
  }
  const long group = id == 0 ? real(SYS_getpgid, 0) : real_id(-id);
  const auto is_member = [&](const ProcessEntry& one) {
    return !one.ended && (id == -1 ? one.host == own_entry().host : real(SYS_getpgid, one.real_id) == group);
  };
  long result = -ESRCH;
  for (ProcessEntry& one : std::span(exchange().processes(), exchange().process_count)) {
    if (&one != &own_entry() && is_member(one)) result = send_signal(one, nullptr, number, info);
  }
  return id != -1 && is_member(own_entry()) ? send_signal(own_entry(), nullptr, number, info) : result;
}

long signal_thread(pid_t id, int number, const siginfo_t* info) {
  if (Thread* thread = find_thread(id)) return send_signal(own_entry(), thread, number, info);
  return id > 0 ? signal_processes(id, number, info) : -EINVAL;
}

}  // namespace

void install_own_handler(int number, SignalHandler handler) {
  const Action action{handler, SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | kHasRestorer,
                      verbena_signal_return, ~kFaultSignals};
  set_real_action(number, &action);
}

void pass_to_program(int number, siginfo_t* info, ucontext_t* context) {
  const Action action = recorded_actions[number];
  const bool was_sent = info->si_code <= 0;
  if (action.ignores() && was_sent) return;
  if (action.is_default() || action.ignores()) {
    const Action fatal;
    set_real_action(number, &fatal);
    // A true fault happens again on return, so a core file shows its place.
    if (was_sent || number == SIGTRAP || number == SIGSYS) real(SYS_tkill, running().real_id, number);
    return;
  }
  if ((action.flags & SA_RESETHAND) != 0) recorded_actions[number] = {};
  if (!is_in_kernel()) set_real_mask((mask_of(*context) | action.mask) & ~kOwnSignals);
  action.handler(number, info, context);
}

void set_real_mask(SignalSet mask) { real(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask); }

void block_signals() {
  Thread& self = running();
  if (std::exchange(self.all_blocked, true)) return;
  const SignalSet all = ~kFaultSignals;
  real(SYS_rt_sigprocmask, SIG_SETMASK, &all, &self.mask, sizeof all);
}

void wake_for_signals() {
  SignalSet pending = pending_signals() | (own_entry().sent_fault != 0 ? kOwnSignals : 0);
  for (const auto& thread : this_process->threads) {
    if (thread->wait == Wait::kCost) continue;
    if (std::exchange(thread->signalled, false) || (pending & ~thread->mask) != 0)
      wake(*thread, own_entry().now);
    pending &= thread->mask;
  }
}

long interruption(bool restartable) {
  if (own_entry().sent_fault != 0) return -EINTR;
  for (SignalSet pending = pending_signals() & ~running().mask; pending != 0; pending &= pending - 1) {
    const int number = std::countr_zero(pending) + 1;
    Action action;
    set_real_action(number, nullptr, &action);
    if (action.ignores() || (action.is_default() && (signal_bit(number) & kIgnoredByDefault) != 0)) {
      take_signal(signal_bit(number), nullptr);
    } else {
      return restartable && (action.flags & SA_RESTART) != 0 ? kRestart : -EINTR;
    }
  }
  return 0;
}

void deliver_under_present_mask() {
  leave_kernel(nullptr);
  enter_kernel(nullptr);
  block_signals();
}

long signal_own_process(Thread* thread, int number, const siginfo_t* info) {
  return send_signal(own_entry(), thread, number, info);
}

Outcome handle_signal_call(Call& call) {
  switch (call.number) {
    case SYS_rt_sigaction: return change_action(call.at(0), call.at<const Action*>(1), call.at<Action*>(2));
    case SYS_rt_sigprocmask:
      return change_mask(call.at(0), call.at<const SignalSet*>(1), call.at<SignalSet*>(2));
    case SYS_rt_sigpending: *call.at<SignalSet*>(0) = pending_signals() & running().mask; return 0;
    case SYS_rt_sigsuspend: return suspend(*call.at<const SignalSet*>(0));
    case SYS_pause: return suspend(std::nullopt);
    case SYS_rt_sigtimedwait:
      return wait_for_signal(*call.at<const SignalSet*>(0), call.at<siginfo_t*>(1),
                             call.at<const timespec*>(2));
    case SYS_sigaltstack: {
      const stack_t before = running().alternate_stack;
      if (const auto* given = call.at<const stack_t*>(0)) running().alternate_stack = *given;
      if (auto* old = call.at<stack_t*>(1)) *old = before;
      return 0;
    }
    case SYS_kill: return signal_processes(call.at(0), call.at(1), nullptr);
    case SYS_rt_sigqueueinfo: return signal_processes(call.at(0), call.at(1), call.at<const siginfo_t*>(2));
    case SYS_tkill: return signal_thread(call.at(0), call.at(1), nullptr);
    case SYS_tgkill: return signal_thread(call.at(1), call.at(2), nullptr);
    case SYS_rt_tgsigqueueinfo: return signal_thread(call.at(1), call.at(2), call.at<const siginfo_t*>(3));
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
