#include "hosted/runner/processor.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>

#ifdef __x86_64__
#include "hosted/exchange/cycle_counter.hpp"
#endif

namespace verbena::hosted {
namespace {

constinit std::array<std::atomic<int>, CPU_SETSIZE> runs_on_processor{};

/// The present one, unless another run of a sweep has it and some other is free.
int claim_processor(const cpu_set_t& allowed) {
  const int present = std::max(sched_getcpu(), 0) % CPU_SETSIZE;
  for (int step = 0; step < CPU_SETSIZE; ++step) {
    const int processor = (present + step) % CPU_SETSIZE;
    if (int none = 0;
        CPU_ISSET(processor, &allowed) && runs_on_processor.at(processor).compare_exchange_strong(none, 1))
      return processor;
  }
  ++runs_on_processor.at(present);
  return present;
}

void trap_own_cycle_counter(bool trap) { prctl(PR_SET_TSC, trap ? PR_TSC_SIGSEGV : PR_TSC_ENABLE, 0, 0, 0); }

/// The simulator seldom reads a real clock, so that may be slow.
void start_trapping() {
#ifdef __x86_64__
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* info, void* context) {
    const auto read = [] {
      trap_own_cycle_counter(false);
      const uint64_t cycles = __builtin_ia32_rdtsc();
      trap_own_cycle_counter(true);
      return cycles;
    };
    if (emulate_cycle_reading(*info, *static_cast<ucontext_t*>(context), read)) return;
    signal(number, SIG_DFL);
    raise(number);
  };
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  if (sigismember(&blocked, SIGSEGV) == 0 && sigaction(SIGSEGV, &action, nullptr) == 0)
    trap_own_cycle_counter(true);
#endif
}

}  // namespace

SharedProcessor::SharedProcessor() {
  sched_getaffinity(0, sizeof allowed_, &allowed_);
  processor_ = claim_processor(allowed_);
  cpu_set_t one{};
  CPU_SET(processor_, &one);
  sched_setaffinity(0, sizeof one, &one);
  start_trapping();
}

SharedProcessor::~SharedProcessor() {
  trap_own_cycle_counter(false);
  sched_setaffinity(0, sizeof allowed_, &allowed_);
  --runs_on_processor.at(processor_);
}

}  // namespace verbena::hosted
