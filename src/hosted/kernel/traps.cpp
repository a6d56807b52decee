// How the library starts, and the ways into and out of the kernel.
#include "hosted/kernel/traps.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "hosted/exchange/cycle_counter.hpp"
#include "hosted/kernel/call.hpp"
#include "hosted/kernel/clocks.hpp"
#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr int kDispatchedCall = 2;  // SYS_USER_DISPATCH, which not every C library names.
constexpr int kSystemCallBytes = 2;

void handle_system_call(int number, siginfo_t* info, void* opaque) {
  auto* context = static_cast<ucontext_t*>(opaque);
  if (info->si_code != kDispatchedCall) return pass_to_program(number, info, context);
  greg_t* registers = context->uc_mcontext.gregs;
  Call call{*context,
            info->si_syscall,
            {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10],
             registers[REG_R8], registers[REG_R9]}};
  const int saved = errno;
  enter_kernel(context);
  const long result = carry_out(call);
  registers[REG_RAX] = result == kRestart ? info->si_syscall : result;
  if (result == kRestart) registers[REG_RIP] -= kSystemCallBytes;
  leave_kernel(context);
  errno = saved;
}

void handle_fault(int number, siginfo_t* info, void* opaque) {
  auto* context = static_cast<ucontext_t*>(opaque);
  const auto read = [&] {
    if (is_in_kernel()) return (kUptimeAtStart + now()) / kCycle;
    const int saved = errno;
    enter_kernel(context);
    exchange().note_call();
    const Picoseconds time = read_clock(kTrapPatience);
    leave_kernel(context);
    errno = saved;
    return (kUptimeAtStart + time) / kCycle;
  };
  if (!emulate_cycle_reading(*info, *context, read)) pass_to_program(number, info, context);
}

void handle_nudge(int /*number*/, siginfo_t* /*info*/, void* context) {
  running().spin.handle_nudge(*static_cast<ucontext_t*>(context));
}

void handle_step(int number, siginfo_t* info, void* opaque) {
  auto* context = static_cast<ucontext_t*>(opaque);
  if (info->si_code != TRAP_TRACE) return pass_to_program(number, info, context);
  if (!running().spin.handle_step(*context)) return;
  const int saved = errno;
  enter_kernel(context);
  exchange().note_call();
  // Whenever the spin was noticed, the thread has spent no time in it.
  running().ahead != 0 ? spend({}) : spend_idle(Wait::kSpinning, {});
  leave_kernel(context);
  running().spin.look_again(*context);
  errno = saved;
}

void record_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  own_entry().name = {};
  std::string_view(slash != nullptr ? slash + 1 : path)
      .copy(own_entry().name.data(), own_entry().name.size() - 1);
}

/// The first code of the process after the loader's, even before the C library's own constructors.
[[gnu::constructor(101)]] void start_library(int count, char** words, char** variables) {
  environ = variables;
  const long shared =
      real(SYS_mmap, 0, kExchangeBytes, PROT_READ | PROT_WRITE, MAP_SHARED, kExchangeDescriptor, 0);
  if (shared < 0) {
    constexpr std::string_view kMessage = "verbena: this library runs only under `verbena sim`\n";
    real(SYS_write, STDERR_FILENO, kMessage.data(), kMessage.size());
    real(SYS_exit_group, 1);
  }
  this_process = new Process{.exchange = std::bit_cast<Exchange*>(shared)};
  this_process->entry = &exchange().processes()[exchange().running];
  Thread& self = *this_process->threads.emplace_back(std::make_unique<Thread>());
  this_process->running = &self;
  self.id = kFirstProcessId + static_cast<pid_t>(exchange().running);
  self.stack = static_cast<char*>(map_memory(Thread::kStackBytes));
  self.mask = own_entry().signal_mask;
  self.all_blocked = true;
  self.busy_since = now();
  own_entry().system_call = -1;
  record_name(count > 0 ? words[0] : "");

  install_own_handler(SIGSYS, handle_system_call);
  install_own_handler(SIGSEGV, handle_fault);
  install_own_handler(SIGBUS, handle_fault);
  install_own_handler(SIGTRAP, handle_step);
  install_own_handler(kNudgeSignal, handle_nudge);
  if (own_entry().slot != 0) ask_simulator(Request::kCloseDevice);
  tie_to_simulator();
  replace_vdso();
  // As on a terminal, so that the output of a program that never ends is not lost.
  if ((real(SYS_fcntl, STDOUT_FILENO, F_GETFL) & O_APPEND) != 0) std::setvbuf(stdout, nullptr, _IOLBF, 0);
  arm_traps(self);
  leave_kernel(nullptr);
}

}  // namespace

void arm_traps(Thread& thread) {
  thread.real_id = static_cast<pid_t>(real(SYS_gettid));
  const stack_t stack{.ss_sp = thread.stack, .ss_size = Thread::kStackBytes};
  real(SYS_sigaltstack, &stack, nullptr);
  if (real(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, +verbena_raw_begin,
           verbena_raw_end - verbena_raw_begin, &dispatch_selector) < 0) {
    abandon_run("cannot have its system calls intercepted");
  }
  trap_cycle_counter(true);
  thread.spin.start(thread.real_id);
}

void trap_cycle_counter(bool trap) { real(SYS_prctl, PR_SET_TSC, trap ? PR_TSC_SIGSEGV : PR_TSC_ENABLE); }

void tie_to_simulator() {
  // An open file has one owner, so each process opens the pipe anew.
  const std::string path = fmt::format("/proc/self/fd/{}", kLifelineDescriptor);
  pollfd own{static_cast<int>(real(SYS_open, path.c_str(), O_RDONLY | O_NONBLOCK)), POLLIN, 0};
  if (own.fd < 0) return;
  real(SYS_fcntl, own.fd, F_SETOWN, real(SYS_getpid));
  real(SYS_fcntl, own.fd, F_SETSIG, SIGKILL);
  real(SYS_fcntl, own.fd, F_SETFL, O_NONBLOCK | O_ASYNC);
  pollfd inherited{kLifelineDescriptor, POLLIN, 0};
  if (real(SYS_poll, &inherited, 1, 0) != 0) real(SYS_exit_group, 1);
  real(SYS_dup3, own.fd, kLifelineDescriptor, 0);
  real(SYS_close, own.fd);
}

void enter_kernel(const ucontext_t* context) {
  dispatch_selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  Thread& self = running();
  self.all_blocked = context != nullptr;
  if (context != nullptr) {
    self.mask = mask_of(*const_cast<ucontext_t*>(context));
  } else {
    exchange().note_call();
  }
}

void leave_kernel(ucontext_t* context) {
  Thread& self = running();
  self.spin.handle_return(context);
  const int sent_fault = std::exchange(own_entry().sent_fault, 0);
  const bool unblocks = self.all_blocked && context == nullptr;
  if (context != nullptr) mask_of(*context) = self.mask;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  dispatch_selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  if (unblocks) set_real_mask(self.mask);
  if (sent_fault != 0) real(SYS_tkill, self.real_id, sent_fault);
}

}  // namespace verbena::hosted::kernel
