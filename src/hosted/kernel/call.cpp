// Which system calls are made virtual, which go to Linux as they are, and which end the run.
#include "hosted/kernel/call.hpp"

namespace verbena::hosted::kernel {
namespace {

/// The newest call whose effects have been considered. Later ones are absent, as on an older kernel.
constexpr long kLastKnownCall = 448;

/// An allocator makes these with its locks held, and how often depends on where memory lies.
bool takes_no_time(long number) {
  switch (number) {
    case SYS_brk:
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_mprotect:
    case SYS_madvise: return true;
    default: return false;
  }
}

/// Programs do without these if the kernel lacks them.
bool is_optional(long number) {
  switch (number) {
    case SYS_clone3:
    case SYS_openat2:
    case SYS_membarrier:
    case SYS_userfaultfd:
    case SYS_perf_event_open:
    case SYS_splice:
    case SYS_sendfile:
    case SYS_pidfd_send_signal: return true;
    default: return number > kLastKnownCall;
  }
}

/// These would wait where no other thread can run, or do their work in real time.
const char* name_of_impossible(long number) {
#define VERBENA_IMPOSSIBLE(name) \
  case SYS_##name: return #name
  switch (number) {
    VERBENA_IMPOSSIBLE(io_uring_setup);
    VERBENA_IMPOSSIBLE(io_uring_enter);
    VERBENA_IMPOSSIBLE(io_setup);
    VERBENA_IMPOSSIBLE(ptrace);
    VERBENA_IMPOSSIBLE(mq_timedreceive);
    VERBENA_IMPOSSIBLE(mq_timedsend);
    VERBENA_IMPOSSIBLE(msgrcv);
    VERBENA_IMPOSSIBLE(msgsnd);
    VERBENA_IMPOSSIBLE(semop);
    VERBENA_IMPOSSIBLE(semtimedop);
    VERBENA_IMPOSSIBLE(setns);
    VERBENA_IMPOSSIBLE(chroot);
    VERBENA_IMPOSSIBLE(pivot_root);
    VERBENA_IMPOSSIBLE(tee);
    VERBENA_IMPOSSIBLE(vmsplice);
    default: return nullptr;
  }
#undef VERBENA_IMPOSSIBLE
}

constexpr std::array kCallHandlers = {
    handle_transfer_call, handle_wait_call,    handle_futex_call,    handle_clock_call,  handle_timer_call,
    handle_signal_call,   handle_process_call, handle_identity_call, handle_socket_call, handle_file_call};

}  // namespace

long carry_out(Call& call) {
  if (takes_no_time(call.number)) return call.forward();
  exchange().note_call();
  spend_in_loop(exchange().costs.system_call, kTrapPatience);
  if (is_optional(call.number)) return -ENOSYS;
  if (const char* name = name_of_impossible(call.number)) {
    abandon_run(fmt::format("made the system call {}, which cannot run in virtual time", name));
  }
  own_entry().system_call = static_cast<int>(call.number);
  Outcome result;
  for (const auto handle : kCallHandlers) {
    if ((result = handle(call))) break;
  }
  if (!result) result = call.forward();
  own_entry().system_call = -1;
  return *result;
}

}  // namespace verbena::hosted::kernel
