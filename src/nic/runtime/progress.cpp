#include "nic/runtime/progress.hpp"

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
/// Long enough for a sleeping peer to wake and answer, so that two such programs come to need no wake-ups.
constexpr Duration kEventSpin = 50us;
/// Where spinning does not pay, one wait in so many still tries it.
constexpr uint32_t kMostWaitsWithoutSpin = 255;
constexpr Duration kLongestLinger = 2s;
constexpr Duration kLingerStep = 200us;

}  // namespace

void Progress::note_call(Time now) {
  calls_.last = now;
  returns_after_completion_.note_call(now);
  returns_after_write_.note_call(now);
  if (posts_may_wait_ != 0 && posts_waiting_ == 0) returns_after_post_.excuse();
  returns_after_post_.note_call(now, posts_waiting_ + 1);
  posts_waiting_ = posts_may_wait_ = 0;
}

void Progress::send_posts(Time now) {
  note_call(now);
  calls_.last_post = now;
  idle_since_ = kNever;
  driver_.transmit(now);
  thread_.update();

  // The first after a poll has left at once, so a lone message never waits.
  const bool is_first = !std::exchange(calls_.posted_since_poll, true);
  if (returns_after_post_.trusted()) {
    calls_.polled.store(true, std::memory_order_relaxed);
    if (!thread_.stands_by()) return thread_.wake();
    posts_may_wait_ = (driver_.udp_is_warm(now) ? kPostsInUdpBatch : kPostsInSharedBatch) - 1;
  } else if (is_first) {
    return;
  }
  returns_after_post_.note_leaving(driver_.now());
}

template <typename Results>
void Progress::look(Time now, Results results) {
  note_call(now);
  calls_.posted_since_poll = false;
  const bool sent = driver_.transmit(now);
  const bool with_udp = driver_.udp_is_warm(now);
  // Timers come after whatever has arrived, unless the last look was a moment ago.
  const bool waits = idle_since_ != kNever && !with_udp;
  if (waits) {
    driver_.handle_timers(now);
    // A tight look notices a packet sooner than the program's own loop would.
    driver_.port()->await_shared();
  }
  const bool received = driver_.receive(now, with_udp);
  if (!waits) driver_.handle_timers(now);
  const bool write_came = driver_.take_short_write();
  const size_t found = results();
  if ((with_udp || write_came) && found != 0 && found < kCompletionsOfStream &&
      driver_.backlog() == Backlog::kAcknowledgements) {
    // They ride with the program's answer, if that is about to come. In a ring, that of a SEND does better to
    // go ahead: the peer handles it while the program works.
    CallPredictor& predictor = write_came ? returns_after_write_ : returns_after_completion_;
    const bool may_wait = predictor.trusted() && thread_.stands_by();
    may_wait ? driver_.stage(now) : driver_.transmit(now);
    predictor.note_leaving(may_wait ? now : driver_.now());
  } else if (received || found != 0) {
    driver_.transmit(now);
  }
  thread_.update();
  if (sent || received || found != 0) idle_since_ = kNever;
}

void Progress::from_poll(const engine::CompletionQueue& queue) {
  if (lock_.contended()) lock_.let_waiter_in();
  const Time now = driver_.now();
  if (now - calls_.last > kTightLoop) idle_since_ = kNever;
  // The poll after arming is a last look before sleep.
  if (!queue.armed()) calls_.polled.store(true, std::memory_order_relaxed);
  const auto results = [&] { return queue.size(); };
  look(now, results);
  // A program may act on "empty" together with later news, such as a disconnection, so it must not be stale.
  if (queue.empty() && !queue.armed() && wait_politely(now) && driver_.port() != nullptr) [[unlikely]] {
    look(driver_.now(), results);
  }
}

bool Progress::wait_politely(Time now) {
  if (idle_since_ == kNever) idle_since_ = now;
  if (now - idle_since_ <= backoff_.patience(now)) return false;
  idle_since_ = kNever;
  backoff_.give_way(lock_, now);
  return true;
}

void Progress::note_arming() {
  // Its next wait will drive the engine again. If that does not come, the thread notices.
  if (spins_for_events_ && thread_.stands_by()) return calls_.polled.store(true, std::memory_order_relaxed);
  hand_over();
}

void Progress::await_event(const std::atomic<size_t>& events, bool may_block) {
  if (!may_block) return hand_over();
  if (waits_without_spin_ > 0) {
    --waits_without_spin_;
    return hand_over();
  }
  if (spin_for(events)) {
    spins_for_events_ = true;
    spin_penalty_ -= (spin_penalty_ + 3) / 4;
    return;
  }
  waits_without_spin_ = std::exchange(spin_penalty_, std::min(2 * spin_penalty_ + 1, kMostWaitsWithoutSpin));
  hand_over();
}

bool Progress::spin_for(const std::atomic<size_t>& events) {
  idle_since_ = kNever;
  Time now = driver_.now();
  for (const Time end = now + kEventSpin; now < end && driver_.port() != nullptr; now = driver_.now()) {
    calls_.polled.store(true, std::memory_order_relaxed);
    look(now, [&] { return events.load(std::memory_order_relaxed); });
    if (events != 0) return true;
    wait_politely(now);
    // Another thread may need to post.
    if (lock_.contended()) lock_.let_waiter_in();
    lock_.unlock();
    lock_.lock();
  }
  return false;
}

void Progress::hand_over() {
  spins_for_events_ = false;
  calls_.posted_since_poll = false;
  posts_may_wait_ = 0;
  if (driver_.port() != nullptr) thread_.take_over();
}

void Progress::drive() {
  const Time now = driver_.now();
  driver_.transmit(now);
  driver_.receive(now, driver_.udp_is_warm(now));
  driver_.handle_timers(now);
  driver_.transmit(now);
  thread_.update();
}

void Progress::linger() {
  link::Port& port = *driver_.port();
  const link::Faults& faults = driver_.options().link.faults;
  const Time give_up_at = driver_.now() + kLongestLinger + faults.delay;
  driver_.handle_exit(driver_.now());
  hand_over();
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
