#include "hosted/kernel/scheduler.hpp"

#include <algorithm>

#include "hosted/exchange/turn.hpp"
#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {
namespace {

using sim::to_picoseconds;

constexpr Picoseconds kMicrosecond = 1000 * sim::kNanosecond;
/// A poll that finds nothing takes this share of the time for which none has, up to a limit.
constexpr unsigned kIdleShare = 128;
constexpr Picoseconds kLongestIdleCall = 1000 * kMicrosecond;
/// How late a thread may poll again, so that two that poll do not change places at each call.
constexpr Picoseconds kPollerSlack = kMicrosecond;
constexpr Picoseconds kLeastLead = 200 * sim::kNanosecond;

constexpr auto kRealCall = [](auto... arguments) { return real(arguments...); };

bool is_idle(const Thread& thread) { return thread.wait == Wait::kPolling || thread.wait == Wait::kSpinning; }

void wait_for_turn(Turn& turn) {
  while (!take_turn(turn, kRealCall)) {
  }
}

bool has_news(const Thread& thread) {
  switch (thread.wait) {
    case Wait::kFutex:
      return thread.futex != nullptr && thread.futex_is_shared && *thread.futex != thread.futex_value;
    case Wait::kDescriptor:
      return real(SYS_poll, thread.descriptors.data(), thread.descriptors.size(), 0) != 0;
    case Wait::kChild:
    case Wait::kSignal:
    case Wait::kPolling:
    case Wait::kSpinning: return true;
    case Wait::kCost:
    case Wait::kSleep: break;
  }
  return false;
}

void look_for_news() {
  ProcessEntry& entry = own_entry();
  entry.look_at = kEndOfTime;
  if (std::exchange(entry.signalled, false)) wake_for_signals();
  for (const auto& thread : this_process->threads) {
    if (thread->wake_at > entry.now && has_news(*thread)) wake(*thread, entry.now);
  }
}

void yield_to_simulator(Picoseconds next) {
  ProcessEntry& entry = own_entry();
  entry.next = next;
  entry.wait = Wait::kCost;
  entry.watches_others = false;
  for (const auto& thread : this_process->threads) {
    // Other threads of most programs wait on a descriptor all the time.
    if (thread == this_process->threads.front() || is_idle(*thread))
      entry.wait = std::max(entry.wait, thread->wait);
    entry.watches_others |=
        thread->wait >= Wait::kChild || (thread->futex != nullptr && thread->futex_is_shared);
  }
  if (this_process->peripheral != nullptr) this_process->peripheral->end_turn();
  ask_simulator(Request::kYield);
  if (this_process->peripheral != nullptr) this_process->peripheral->begin_turn();
}

/// Runs everything else that is due, until a thread is.
Thread& next_thread() {
  Process& process = *this_process;
  ProcessEntry& entry = own_entry();
  for (;;) {
    Thread* first = nullptr;
    Picoseconds first_rank = UINT64_MAX;
    for (const auto& thread : process.threads) {
      const bool can_wait = is_idle(*thread) && thread->idle_calls != 0 && thread.get() != process.running;
      const Picoseconds rank = thread->wake_at + (can_wait ? kPollerSlack : 0);
      if (rank < first_rank) std::tie(first, first_rank) = std::pair(thread.get(), rank);
    }
    const Picoseconds step = process.peripheral != nullptr ? process.peripheral->next_step() : kEndOfTime;
    const Picoseconds time =
        std::max(entry.now, std::min({step, process.timers.next(), entry.look_at, first->wake_at}));
    if (time >= exchange().window_end) {
      yield_to_simulator(time);
      continue;
    }
    entry.now = time;
    if (step <= time) {
      process.peripheral->step();
    } else if (process.timers.next() <= time) {
      process.timers.fire(time);
    } else if (entry.look_at <= time) {
      look_for_news();
    } else {
      return *first;
    }
  }
}

void hand_over(Thread& next) {
  // What the last thread did may end another's spin.
  for (const auto& thread : this_process->threads) {
    if (thread->wait == Wait::kSpinning && !is_idle(running())) wake(*thread, own_entry().now);
  }
  this_process->running = &next;
  give_turn(next.turn, kRealCall);
}

/// Until a thread that has exited is really gone, its stack must stay, and it would show in /proc.
void bury_leaving_thread() {
  const std::unique_ptr<Thread> gone = std::move(this_process->leaving);
  if (!gone) return;
  while (gone->exists != 0) real(SYS_futex, &gone->exists, FUTEX_WAIT, 1, nullptr);
  real(SYS_munmap, gone->stack, Thread::kStackBytes);
}

bool can_catch_up() { return this_process->peripheral == nullptr || !this_process->peripheral->is_in_use(); }

Picoseconds cost_in_loop(Duration cost, unsigned patience) {
  ++exchange().fruitless_calls;
  return std::max(to_picoseconds(cost), (now() - running().busy_since) >> patience);
}

}  // namespace

void ask_simulator(Request request) {
  block_signals();
  exchange().request = request;
  give_turn(exchange().simulator_turn, kRealCall);
  if (request != Request::kExit) wait_for_turn(own_entry().turn);
}

void abandon_run(std::string_view cause) {
  exchange().failure = {};
  cause.copy(exchange().failure.data(), exchange().failure.size() - 1);
  for (;;) ask_simulator(Request::kFail);
}

void await_process_turn() { wait_for_turn(own_entry().turn); }

void await_first_turn(Thread& thread) {
  wait_for_turn(thread.turn);
  bury_leaving_thread();
}

void park(Wait wait, Picoseconds deadline) {
  Thread& self = running();
  self.wait = wait;
  self.wake_at = deadline;
  self.ahead = 0;
  if (Thread& next = next_thread(); &next != &self) {
    block_signals();
    hand_over(next);
    await_first_turn(self);
  }
  if (wait != Wait::kCost) self.busy_since = own_entry().now;
  self.wait = Wait::kCost;
}

void pass_turn_for_good() { hand_over(next_thread()); }

void spend(Duration cost) {
  running().ahead += to_picoseconds(cost);
  if (can_catch_up()) park(Wait::kCost, now());
}

void spend_in_loop(Duration cost, unsigned patience) {
  running().ahead += cost_in_loop(cost, patience);
  spend({});
}

Picoseconds read_clock(unsigned patience) {
  Thread& self = running();
  self.ahead += cost_in_loop(exchange().costs.clock, patience);
  if (self.ahead > std::max(kLeastLead, (now() - self.busy_since) / 8)) spend({});
  return now();
}

void spend_idle(Wait wait, Duration cost) {
  if (!can_catch_up()) return spend(cost);
  Thread& self = running();
  if (self.idle_calls++ == 0) self.idle_since = now();
  ++exchange().fruitless_calls;
  spend(cost);
  if (self.idle_calls == 0) return;
  const Picoseconds pause = std::min((now() - self.idle_since) / kIdleShare, kLongestIdleCall);
  // Noticing a spin is dear, and only other processes can end one unseen.
  const Picoseconds least = wait == Wait::kSpinning ? kMicrosecond : 0;
  self.busy_since = now();
  if (std::max(pause, least) > to_picoseconds(cost)) park(wait, now() + std::max(pause, least));
}

void note_work() {
  running().idle_calls = 0;
  running().busy_since = now();
}

Picoseconds wake_up_delay() {
  const Picoseconds mean = to_picoseconds(exchange().costs.wake_up);
  return mean / 2 + own_entry().random.below(mean);
}

void wake_pollers(Picoseconds time) {
  for (const auto& thread : this_process->threads) {
    thread->idle_calls = 0;
    if (is_idle(*thread)) wake(*thread, time);
  }
}

void note_own_change() {
  if (own_entry().look_at > now() + 2 * to_picoseconds(exchange().costs.wake_up)) {
    own_entry().look_at = now() + wake_up_delay();
  }
}

void note_change() {
  note_own_change();
  exchange().changed_at = std::min(exchange().changed_at, now());
}

}  // namespace verbena::hosted::kernel
