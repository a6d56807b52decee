// Driving from the program's own calls. progress_thread.cpp has the other half.
#include "nic/runtime/progress.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "core/engine/completion_queue.hpp"
#include "os/clock.hpp"
#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

using namespace std::chrono_literals;
using Backlog = Driver::Backlog;

/// A ring's reader can start on a batch while the next is posted, and a system call needs more to pay for it.
constexpr uint32_t kPostsInSharedBatch = 20;
constexpr uint32_t kPostsInUdpBatch = 48;
/// With so many from one poll, the peer streams, and waits for acknowledgements and not for an answer.
constexpr size_t kCompletionsOfStream = 8;
/// A program that stays away longer between two polls has work of its own, and is not waiting.
constexpr Duration kTightLoop = 5us;
constexpr Duration kLongestLinger = 2s;
constexpr Duration kLingerStep = 200us;

}  // namespace

void Progress::note_call(Time now) {
  called_at_ = now;
  returns_after_completion_.note_call(now);
  returns_after_write_.note_call(now);
  if (posts_may_wait_ != 0 && posts_waiting_ == 0) returns_after_post_.excuse();
  returns_after_post_.note_call(now, posts_waiting_ + 1);
  posts_waiting_ = posts_may_wait_ = 0;
}

void Progress::send_posts(Time now) {
  note_call(now);
  posted_at_ = now;
  idle_since_ = kNever;
  driver_.transmit(now);
  update_thread();

  // The first after a poll has left at once, so a lone message never waits.
  const bool is_first = !std::exchange(posted_since_poll_, true);
  if (returns_after_post_.trusted()) {
    polled_.store(true, std::memory_order_relaxed);
    if (!standing_by_) return wake_thread();
    posts_may_wait_ = (polls_udp(now) ? kPostsInUdpBatch : kPostsInSharedBatch) - 1;
  } else if (is_first) {
    return;
  }
  returns_after_post_.note_leaving(driver_.now());
}

void Progress::from_poll(const engine::CompletionQueue& queue) {
  if (lock_.contended()) lock_.let_waiter_in();
  const Time now = driver_.now();
  if (now - called_at_ > kTightLoop) idle_since_ = kNever;
  note_call(now);
  // The poll after arming is a last look before sleep.
  if (!queue.armed()) polled_.store(true, std::memory_order_relaxed);

  const bool sent = driver_.transmit(now);
  posted_since_poll_ = false;
  const bool with_udp = polls_udp(now);
  // A tight look notices a packet sooner than the program's own loop would.
  if (idle_since_ != kNever && !with_udp) driver_.port()->await_shared();
  const bool received = driver_.receive(now, with_udp);
  driver_.handle_timers(now);
  const bool write_came = driver_.take_short_write();
  if (!queue.empty() && queue.size() < kCompletionsOfStream &&
      driver_.backlog() == Backlog::kAcknowledgements) {
    // They ride with the program's answer, if that is about to come.
    Habit& habit = write_came ? returns_after_write_ : returns_after_completion_;
    const bool may_wait = habit.trusted() && standing_by_;
    if (!may_wait) driver_.transmit(now);
    habit.note_leaving(may_wait ? now : driver_.now());
  } else if (received || !queue.empty()) {
    driver_.transmit(now);
  }
  update_thread();
  if (sent || received || !queue.empty()) idle_since_ = kNever;
  if (queue.empty() && !queue.armed()) wait_politely(now);
}

void Progress::wait_politely(Time now) {
  if (idle_since_ == kNever) idle_since_ = now;
  if (now - idle_since_ > courtesy_.patience(now)) {
    idle_since_ = kNever;
    courtesy_.give_way(lock_, now);
  }
}

void Progress::prepare_to_sleep() {
  polled_ = false;
  posted_since_poll_ = false;
  posts_may_wait_ = 0;
  if (!standing_by_) return;
  driver_.transmit(driver_.now());
  wake_thread();
}

void Progress::drive() {
  const Time now = driver_.now();
  driver_.transmit(now);
  driver_.receive(now, polls_udp(now));
  driver_.handle_timers(now);
  driver_.transmit(now);
  update_thread();
}

void Progress::alert_watching_thread() {
  if (thread_wakes_at_ == Time()) return;
  if (driver_.next_deadline() < thread_wakes_at_ || driver_.backlog() != Backlog::kNothing) wake_thread();
}

void Progress::wake_thread() {
  if (std::exchange(thread_wakes_at_, Time()) == Time()) return;
  const uint64_t one = 1;
  syscall(SYS_write, alarm_.get(), &one, sizeof one);
}

void Progress::linger() {
  link::Port& port = *driver_.port();
  const link::Faults& faults = driver_.options().link.faults;
  const Time give_up_at = driver_.now() + kLongestLinger + faults.delay;
  driver_.handle_exit(driver_.now());
  prepare_to_sleep();
  for (Time now = driver_.now(); now < give_up_at; now = driver_.now()) {
    drive();
    // A ring loses nothing, so there a last acknowledgement needs no second chance.
    const bool may_have_lost = faults.any() || port.udp_used_at() != Time();
    if (driver_.backlog() == Backlog::kNothing && !port.holds_packets() && !driver_.agents_have_work() &&
        (!may_have_lost || now >= driver_.requested_at() + driver_.options().nic.linger)) {
      return;
    }
    lock_.unlock();
    os::nap(kLingerStep);
    lock_.lock();
  }
}

}  // namespace verbena::nic::runtime
