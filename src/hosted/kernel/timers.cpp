#include "hosted/kernel/timers.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include "hosted/kernel/call.hpp"
#include "hosted/kernel/clocks.hpp"
#include "hosted/kernel/identity.hpp"
#include "hosted/kernel/signals.hpp"

namespace verbena::hosted::kernel {
namespace {

using TimerKind = Timers::Kind;

constexpr std::array kIntervalSignals = {SIGALRM, SIGVTALRM, SIGPROF};

sigevent event_with_signal(int number) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = number;
  return event;
}

/// A timer descriptor is an event descriptor, which counts in the same way.
void announce_expiry(Timers::Name name, const sigevent& event) {
  if (name.first == TimerKind::kDescriptor) {
    const uint64_t one = 1;
    real(SYS_write, name.second, &one, sizeof one);
    note_own_change();
  } else if (event.sigev_notify != SIGEV_NONE) {
    siginfo_t info{};
    info.si_signo = event.sigev_signo;
    info.si_code = SI_TIMER;
    info.si_value = event.sigev_value;
    Thread* thread = event.sigev_notify == SIGEV_THREAD_ID ? find_thread(event._sigev_un._tid) : nullptr;
    signal_own_process(thread, event.sigev_signo, name.first == TimerKind::kPosix ? &info : nullptr);
  }
}

long change_timer(Timers::Name name, int flags, const itimerspec* given, itimerspec* old) {
  const Timers::Timer* found = this_process->timers.find(name);
  if (found == nullptr) return -EINVAL;
  Timers::Timer timer = *found;
  const Picoseconds left = timer.deadline == kEndOfTime ? 0 : time_until(timer.deadline);
  const itimerspec before{to_timespec(timer.period), to_timespec(left)};
  if (given != nullptr) {
    const timespec& first = given->it_value;
    timer.period = to_span(given->it_interval);
    timer.deadline = (flags & TIMER_ABSTIME) != 0 ? deadline_at(timer.clock, first) : deadline_after(&first);
    if (to_span(first) == 0) timer.deadline = kEndOfTime;
    note_sleep(timer.deadline);
    this_process->timers.set(name, timer);
  }
  if (old != nullptr) *old = before;
  return 0;
}

long change_interval_timer(unsigned which, const itimerval* given, itimerval* old) {
  if (which >= kIntervalSignals.size()) return -EINVAL;
  const Timers::Name name{TimerKind::kInterval, which};
  Timers& timers = this_process->timers;
  if (timers.find(name) == nullptr) timers.set(name, {.event = event_with_signal(kIntervalSignals[which])});
  itimerspec times{};
  itimerspec before{};
  if (given != nullptr)
    times = {to_timespec(to_span(given->it_interval)), to_timespec(to_span(given->it_value))};
  change_timer(name, 0, given != nullptr ? &times : nullptr, &before);
  if (old != nullptr) *old = {to_timeval(to_span(before.it_interval)), to_timeval(to_span(before.it_value))};
  return 0;
}

long set_alarm(unsigned seconds) {
  const itimerval times{{}, {seconds, 0}};
  itimerval old{};
  change_interval_timer(ITIMER_REAL, &times, &old);
  return old.it_value.tv_sec + (old.it_value.tv_usec != 0 ? 1 : 0);
}

long create_posix_timer(clockid_t clock, const sigevent* event, int& number) {
  number = 0;
  while (this_process->timers.find({TimerKind::kPosix, number}) != nullptr) ++number;
  this_process->timers.set({TimerKind::kPosix, number},
                           {clock, event != nullptr ? *event : event_with_signal(SIGALRM)});
  return 0;
}

long create_timer_descriptor(clockid_t clock, int flags) {
  static_assert(int{TFD_NONBLOCK} == int{EFD_NONBLOCK} && int{TFD_CLOEXEC} == int{EFD_CLOEXEC});
  const long descriptor = real(SYS_eventfd2, 0, flags);
  if (descriptor >= 0) this_process->timers.set({TimerKind::kDescriptor, descriptor}, {clock});
  return descriptor;
}

long set_timer_descriptor(int descriptor, int flags, const itimerspec* given, itimerspec* old) {
  const long result = change_timer({TimerKind::kDescriptor, descriptor}, flags, given, old);
  uint64_t expiries = 0;
  const iovec buffer{&expiries, sizeof expiries};
  if (result == 0) real(SYS_preadv2, descriptor, &buffer, 1, -1L, -1L, RWF_NOWAIT);
  return result;
}

}  // namespace

Timers::Timer* Timers::find(Name name) {
  const auto found = timers_.find(name);
  return found != timers_.end() ? &found->second : nullptr;
}

void Timers::set(Name name, const Timer& timer) {
  timers_[name] = timer;
  find_next();
}

void Timers::erase(Name name) {
  if (timers_.erase(name) != 0) find_next();
}

void Timers::fire(Picoseconds now) {
  for (auto& [name, timer] : timers_) {
    if (timer.deadline > now) continue;
    timer.deadline = timer.period != 0 ? std::max(timer.deadline + timer.period, now + 1) : kEndOfTime;
    ++exchange().fruitless_calls;
    announce_expiry(name, timer.event);
  }
  find_next();
}

void Timers::find_next() {
  next_ = kEndOfTime;
  for (const auto& named : timers_) next_ = std::min(next_, named.second.deadline);
}

Outcome handle_timer_call(Call& call) {
  const Timers::Name posix{TimerKind::kPosix, call.at(0)};
  switch (call.number) {
    case SYS_alarm: return set_alarm(call.at<unsigned>(0));
    case SYS_setitimer:
      return change_interval_timer(call.at(0), call.at<itimerval*>(1), call.at<itimerval*>(2));
    case SYS_getitimer: return change_interval_timer(call.at(0), nullptr, call.at<itimerval*>(1));
    case SYS_timer_create: return create_posix_timer(call.at(0), call.at<sigevent*>(1), *call.at<int*>(2));
    case SYS_timer_settime:
      return change_timer(posix, call.at(1), call.at<itimerspec*>(2), call.at<itimerspec*>(3));
    case SYS_timer_gettime: return change_timer(posix, 0, nullptr, call.at<itimerspec*>(1));
    case SYS_timer_getoverrun: return change_timer(posix, 0, nullptr, nullptr);
    case SYS_timer_delete: this_process->timers.erase(posix); return 0;
    case SYS_timerfd_create: return create_timer_descriptor(call.at(0), call.at(1));
    case SYS_timerfd_settime:
      return set_timer_descriptor(call.at(0), call.at(1), call.at<itimerspec*>(2), call.at<itimerspec*>(3));
    case SYS_timerfd_gettime:
      return change_timer({TimerKind::kDescriptor, call.at(0)}, 0, nullptr, call.at<itimerspec*>(1));
    default: return std::nullopt;
  }
}

}  // namespace verbena::hosted::kernel
