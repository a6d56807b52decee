#include "nic/runtime/progress_thread.hpp"

#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"
#include "os/signals.hpp"
#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstNap = 30us;
constexpr Duration kLongestNap = 1ms;
/// After a packet, for how long the thread looks for the next, if the program leaves it the core.
constexpr Duration kThreadSpin = 50us;
constexpr Duration kProgramIsSilent = 2ms;
constexpr Duration kWaitForAnswer = 50us;
/// How many naps the thread takes without the lock while the program keeps polling.
constexpr int kDozes = 10;
constexpr unsigned long kTimerSlackNanoseconds = 2000;

}  // namespace

Result<> ProgressThread::start() {
  auto alarm = os::adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd");
  if (!alarm) return failure_of(alarm);
  alarm_ = std::move(*alarm);

  const os::BlockedSignals blocked;
  const auto run_thread = [](void* self) -> void* {
    static_cast<ProgressThread*>(self)->run();
    return nullptr;
  };
  errno = pthread_create(&thread_, nullptr, run_thread, this);
  if (errno != 0) {
    alarm_.reset();
    return os::system_failure("start a thread");
  }
  // From here on it allocates only under the lock. A fork must not find it inside a sanitizer's allocator.
  running_.wait(false);
  return {};
}

void ProgressThread::stop() {
  if (std::exchange(stopping_, true)) return;
  eventfd_write(alarm_.get(), 1);
  lock_.unlock();
  pthread_join(thread_, nullptr);
  lock_.lock();
  alarm_.reset();
}

void ProgressThread::wake() {
  if (std::exchange(wakes_at_, Time()) == Time()) return;
  const uint64_t one = 1;
  syscall(SYS_write, alarm_.get(), &one, sizeof one);
}

void ProgressThread::wake_if_needed() {
  if (wakes_at_ == Time()) return;
  if (driver_.next_deadline() < wakes_at_ || driver_.backlog() != Driver::Backlog::kNothing) wake();
}

void ProgressThread::take_over() {
  calls_.polled = false;
  if (!standing_by_) return;
  driver_.transmit(driver_.now());
  wake();
}

void ProgressThread::run() {
  prctl(PR_SET_NAME, "verbena");
  prctl(PR_SET_TIMERSLACK, kTimerSlackNanoseconds);
  running_ = true;
  running_.notify_one();
  lock_.lock();
  for (bool timed_out = false; !stopping_;) {
    const Time now = driver_.now();
    const bool busy = step(now);
    if (calls_.polled.exchange(false)) {
      timed_out = sleep_until(stand_by(now));
    } else {
      if (busy && now - calls_.last > kProgramIsSilent) spin();
      if (!calls_.polled) timed_out = sleep_until(watch(driver_.now(), timed_out && !busy && !standing_by_));
    }
  }
  lock_.unlock();
}

bool ProgressThread::step(Time now) {
  driver_.take_short_write();
  const bool received = driver_.receive(now, true);
  driver_.handle_timers(now);
  // A program that watches its memory is about to answer that WRITE. If the acknowledgement goes with the
  // answer, the peer is still polling when both come, and from then on neither end needs its thread.
  if (driver_.take_short_write() && now - calls_.last_post < kProgramIsSilent && !calls_.posted_since_poll &&
      now > hold_acknowledgements_until_ + kWaitForAnswer / 2) {
    hold_acknowledgements_until_ = now + kWaitForAnswer;
  }
  if (now < hold_acknowledgements_until_ && driver_.backlog() != Driver::Backlog::kData) {
    driver_.stage(now);
    return received;
  }
  return driver_.transmit(now) || received;
}

void ProgressThread::spin() {
  driver_.port()->set_sleeping(false);
  Time now = driver_.now();
  Time served_at = now;
  for (Time busy_at = now; now - busy_at < kThreadSpin && now - calls_.last > kProgramIsSilent;) {
    if (lock_.contended()) {
      lock_.let_waiter_in();
    } else if (!backoff_.naps(now) && now - busy_at > std::min(backoff_.patience(now), kThreadSpin / 4)) {
      backoff_.give_way(lock_, now);
    }
    now = driver_.now();
    if (now - served_at > kLongestNap) driver_.port()->serve(served_at = now);
    const bool received = driver_.receive(now, driver_.udp_is_warm(now) || served_at == now);
    driver_.handle_timers(now);
    if (driver_.transmit(now) || received) busy_at = now;
  }
}

Time ProgressThread::stand_by(Time now) {
  const bool is_fresh = !standing_by_ || now < hold_acknowledgements_until_;
  standing_by_ = true;
  driver_.port()->set_sleeping(false);
  return now + (is_fresh ? kFirstNap : kLongestNap);
}

Time ProgressThread::watch(Time now, bool was_settled) {
  standing_by_ = false;
  driver_.port()->set_sleeping(true);
  if (step(now)) return now;
  // Sending may have found a ring full.
  driver_.port()->set_sleeping(true);
  const Time deadline =
      std::min(driver_.next_deadline(), was_settled ? kNever : now + link::Port::kSettleTime);
  return now < hold_acknowledgements_until_ ? std::min(deadline, hold_acknowledgements_until_) : deadline;
}

bool ProgressThread::sleep_until(Time deadline) {
  link::Port& port = *driver_.port();
  const auto [peers, socket, other_sockets] = port.descriptors();
  std::array<pollfd, 4> watched = {{{.fd = alarm_.get(), .events = POLLIN}, peers, socket, other_sockets}};
  const Time now = driver_.now();
  if (standing_by_ && driver_.udp_is_warm(now + Driver::kUdpStaysWarm / 2))
    watched[2].fd = watched[3].fd = -1;
  if (deadline - now > kLongestNap) port.flush_capture();
  wakes_at_ = deadline;

  const auto timeout =
      deadline == kNever ? std::nullopt : std::optional(std::max(deadline - now, Duration::zero()));
  const int ready = wait_for(watched, timeout);

  wakes_at_ = Time();
  if (watched[1].revents != 0) port.serve(driver_.now());
  return ready == 0 && deadline > now;
}

int ProgressThread::wait_for(std::span<pollfd> watched, std::optional<Duration> timeout) {
  const bool dozes = standing_by_;
  lock_.unlock();
  int ready = 0;
  bool locked = false;
  // Waiting for a poller's lock, perhaps on its own core, would stall it.
  for (int naps = 1;; timeout = std::min(2 * *timeout, kLongestNap), ++naps) {
    const timespec time = os::to_timespec(timeout.value_or(Duration::zero()));
    ready = ppoll(watched.data(), watched.size(), timeout ? &time : nullptr, nullptr);
    if (ready != 0 || !dozes) break;
    if (naps < kDozes && calls_.polled.exchange(false)) continue;
    locked = lock_.try_lock();
    if (locked || naps >= 2 * kDozes) break;
  }
  eventfd_t count = 0;
  if (watched[0].revents == POLLIN) eventfd_read(alarm_.get(), &count);
  // The program has closed our descriptors, as a daemon may. Nothing works any more, but nothing should spin.
  if (ready < 0 || std::ranges::any_of(watched, [](pollfd one) { return (one.revents & POLLNVAL) != 0; })) {
    os::nap(kLongestNap);
  }
  if (!locked) lock_.lock();
  return ready;
}

}  // namespace verbena::nic::runtime
