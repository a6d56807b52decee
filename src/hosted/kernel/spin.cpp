#include "hosted/kernel/spin.hpp"

#include <bit>
#include <ctime>

#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kArithmeticFlags = 0x8d5;
constexpr long kSlowNudgeNanoseconds = 1'000'000;
constexpr long kQuickNudgeNanoseconds = 20'000;
constexpr int64_t kLongLoopNanoseconds = 500'000'000;
constexpr uint32_t kQuickNudges = 32;
constexpr uint32_t kFewestSteps = 64;
constexpr uint32_t kMostSteps = 8192;
/// A counter in memory shows in the parity flag, which is never the same for three numbers in a row.
constexpr uint32_t kRoundsOfSpin = 3;
constexpr uint32_t kRoundsOfCountingSpin = 8;
constexpr int kRedZoneWords = 16;

int make_nudge_timer(clockid_t clock, pid_t thread) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kNudgeSignal;
  event._sigev_un._tid = thread;
  int timer = -1;
  real(SYS_timer_create, clock, &event, &timer);
  return timer;
}

void set_nudge_timer(int timer, long first, long period) {
  const itimerspec times{{0, period}, {0, first}};
  real(SYS_timer_settime, timer, 0, &times, nullptr);
}

int64_t thread_nanoseconds() {
  timespec time{};
  real(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

uint64_t hash_words(uint64_t hash, const void* words, size_t count) {
  for (const uint64_t word : std::span(static_cast<const uint64_t*>(words), count)) hash = mix(hash + word);
  return hash;
}

bool is_conditional_jump(const unsigned char* code) {
  return (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
}

void set_stepping(ucontext_t& context, bool on) {
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
}

}  // namespace

void SpinDetector::start(pid_t thread) {
  *this = {};
  slow_timer_ = make_nudge_timer(CLOCK_THREAD_CPUTIME_ID, thread);
  quick_timer_ = make_nudge_timer(CLOCK_MONOTONIC, thread);
  set_nudge_timer(slow_timer_, kSlowNudgeNanoseconds, kSlowNudgeNanoseconds);
}

void SpinDetector::stop() {
  for (const int timer : {slow_timer_, quick_timer_}) real(SYS_timer_delete, timer);
}

void SpinDetector::handle_return(ucontext_t* context) {
  steps_left_ = 0;
  if (context != nullptr) set_stepping(*context, false);
  if (quick_nudges_left_ == 0 || quick_timer_armed_) return;
  --quick_nudges_left_;
  quick_timer_armed_ = true;
  set_nudge_timer(quick_timer_, kQuickNudgeNanoseconds, 0);
}

void SpinDetector::handle_nudge(ucontext_t& context) {
  quick_timer_armed_ = false;
  if (is_in_kernel() || steps_left_ != 0) return;
  const uint64_t calls = exchange().calls.load(std::memory_order_relaxed);
  if (std::exchange(calls_at_nudge_, calls) != calls) {
    nudges_ = 0;
    is_long_ = false;
    // Calls are still coming, so look once more before paying for single steps.
    return handle_return(nullptr);
  }
  if (++nudges_ == 1) first_nudge_at_ = thread_nanoseconds();
  constexpr uint32_t kRarestLook = 64;
  if (!std::has_single_bit(nudges_) && nudges_ % kRarestLook != 0) return;
  is_long_ = thread_nanoseconds() - first_nudge_at_ >= kLongLoopNanoseconds;
  begin_watch(context, std::min(kFewestSteps * nudges_, kMostSteps));
}

void SpinDetector::look_again(ucontext_t& context) {
  calls_at_nudge_ = exchange().calls.load(std::memory_order_relaxed);
  nudges_ = 0;
  is_long_ = false;
  begin_watch(context, std::max(kFewestSteps, steps_in_round_ * 2 * kRoundsOfCountingSpin));
}

void SpinDetector::begin_watch(ucontext_t& context, uint32_t steps) {
  steps_left_ = steps;
  anchor_ = UINTPTR_MAX;
  set_stepping(context, true);
}

bool SpinDetector::handle_step(ucontext_t& context) {
  if (is_in_kernel() || steps_left_ <= 1) {
    steps_left_ = 0;
    set_stepping(context, false);
    return false;
  }
  --steps_left_;
  const greg_t* registers = context.uc_mcontext.gregs;
  const auto address = static_cast<uintptr_t>(registers[REG_RIP]);
  if (address == anchor_ && finish_round(context)) {
    quick_nudges_left_ = kQuickNudges;
    return true;
  }
  if (address < anchor_) {
    anchor_ = address;
    last_round_ = {};
    same_states_ = same_branches_ = 0;
  }
  if (address == anchor_) std::tie(round_, steps_in_round_) = std::pair(Round{}, 0);
  ++steps_in_round_;
  const uint64_t flags = registers[REG_EFL] & kArithmeticFlags;
  round_.state = hash_words(round_.state + flags, registers, REG_RIP + 1);
  round_.branches = mix(round_.branches + address) +
                    (is_conditional_jump(std::bit_cast<unsigned char*>(address)) ? flags : 0);
  return false;
}

bool SpinDetector::finish_round(const ucontext_t& context) {
  const auto& vectors = context.uc_mcontext.fpregs->_xmm;
  round_.branches = hash_words(round_.branches, vectors, 2 * std::size(vectors));
  const auto* stack = std::bit_cast<const uint64_t*>(context.uc_mcontext.gregs[REG_RSP]);
  round_.state = hash_words(round_.state + round_.branches, stack - kRedZoneWords, kRedZoneWords + 1);
  same_states_ = round_.state == last_round_.state ? same_states_ + 1 : 1;
  same_branches_ = round_.branches == last_round_.branches ? same_branches_ + 1 : 1;
  last_round_ = round_;
  if (same_states_ >= kRoundsOfSpin) return true;
  if (same_branches_ < kRoundsOfCountingSpin || !(is_long_ || anchor_ == counting_loop_)) return false;
  counting_loop_ = anchor_;
  own_entry().counts_while_waiting = true;
  return true;
}

}  // namespace verbena::hosted::kernel
