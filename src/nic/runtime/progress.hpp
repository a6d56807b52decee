#pragma once

#include <pthread.h>

#include "nic/runtime/biased_lock.hpp"
#include "nic/runtime/courtesy.hpp"
#include "nic/runtime/driver.hpp"
#include "nic/runtime/habit.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::runtime {

/// Decides who drives the engine: the program's own calls while it polls, and otherwise a fallback thread.
///
///               a poll                        the thread has work, and the program is silent
///   standing by <------  watching  <------>  spinning
///               ------>
///    a whole nap without a poll, or prepare_to_sleep()
///
/// Standing by, the thread wakes at least once a millisecond and peers ring no doorbell. Watching, it sleeps
/// until a packet or a deadline. Everything here needs the lock.
class Progress {
 public:
  Progress(Driver& driver, BiasedLock& lock) : driver_(driver), lock_(lock) {}

  Result<> start_thread();
  /// Releases the lock until the thread has ended.
  void stop_thread();
  void handle_fork() { alarm_.reset(); }

  /// A post that will wait for the next call needs no fresh reading of the clock.
  Time time_of_post() { return posts_waiting_ < posts_may_wait_ ? driver_.last_reading() : driver_.now(); }
  void after_post(Time now) {
    if (posts_waiting_ >= posts_may_wait_) return send_posts(now);
    ++posts_waiting_;
  }
  void from_poll(const engine::CompletionQueue& queue);
  void prepare_to_sleep();
  void drive();
  /// Wakes the thread if it would sleep through a deadline or leave packets unsent.
  void update_thread() {
    if (!standing_by_) alert_watching_thread();
  }
  /// At close and at exit: waits, for a bounded time, until no peer needs this process any more.
  void linger();

 private:
  /// For how long after its last packet pollers still read the UDP socket, which costs a system call.
  static constexpr Duration kUdpStaysWarm = std::chrono::milliseconds(50);

  // The program's side.
  void note_call(Time now);
  [[gnu::noinline]] void send_posts(Time now);
  bool polls_udp(Time now) const { return now - driver_.port()->udp_used_at() < kUdpStaysWarm; }
  void wait_politely(Time now);
  void alert_watching_thread();
  void wake_thread();

  // The thread's side.
  void run();
  bool step(Time now);
  void spin();
  Time stand_by(Time now);
  Time watch(Time now, bool was_settled);
  /// True if the wait ran to its end.
  bool sleep_until(Time deadline);
  /// Releases the lock meanwhile. Gives what ppoll gave.
  int wait_for(std::span<pollfd> watched, std::optional<Duration> timeout);

  Driver& driver_;
  BiasedLock& lock_;
  os::Descriptor alarm_;
  pthread_t thread_{};
  bool stopping_ = false;

  bool standing_by_ = false;
  std::atomic<bool> polled_ = false;  ///< Since the thread last looked.
  Time called_at_;
  Time posted_at_;
  bool posted_since_poll_ = false;
  uint32_t posts_waiting_ = 0;
  uint32_t posts_may_wait_ =
      0;  ///< 0 unless the thread stands by: only then would it notice if no call came.
  Habit returns_after_completion_{std::chrono::microseconds(10), 2, 8};
  /// Lenient, since acknowledging a WRITE early can leave both ends waiting for their threads.
  Habit returns_after_write_{std::chrono::microseconds(200), 1, 2};
  Habit returns_after_post_{std::chrono::microseconds(1), 16, 1024};
  Time idle_since_ = kNever;
  Courtesy courtesy_;

  Time thread_wakes_at_;  ///< In the past while it is awake or has been told to wake.
  Time hold_acknowledgements_until_;
};

}  // namespace verbena::nic::runtime
