#pragma once

#include "nic/runtime/call_predictor.hpp"
#include "nic/runtime/progress_thread.hpp"

namespace verbena::nic::runtime {

/// Drives the engine from the program's own calls, and decides which work may wait for the next one.
/// Everything here needs the lock.
class Progress {
 public:
  Progress(Driver& driver, BiasedLock& lock) : driver_(driver), lock_(lock), thread_(driver, lock, calls_) {}

  ProgressThread& thread() { return thread_; }

  /// A post that will wait for the next call needs no fresh reading of the clock.
  Time time_of_post() { return next_post_may_wait() ? driver_.last_reading() : driver_.now(); }
  void after_post(Time now) {
    if (!next_post_may_wait()) return send_posts(now);
    ++posts_waiting_;
  }
  void from_poll(const engine::CompletionQueue& queue);
  void note_arming();
  void await_event(const std::atomic<size_t>& events, bool may_block);
  /// The program may stop polling, so the thread must watch.
  void hand_over();
  void drive();
  /// At close and at exit: waits, for a bounded time, until no peer needs this process any more.
  void linger();

 private:
  bool next_post_may_wait() const { return posts_waiting_ < posts_may_wait_ && thread_.stands_by(); }
  void note_call(Time now);
  [[gnu::noinline]] void send_posts(Time now);
  /// One look for packets. `results` gives how many completions or events the caller now has.
  template <typename Results>
  void look(Time now, Results results);
  /// True if it has given the core away.
  bool wait_politely(Time now);
  /// True if an event came.
  bool spin_for(const std::atomic<size_t>& events);

  Driver& driver_;
  BiasedLock& lock_;
  ProgramCalls calls_;
  ProgressThread thread_;

  uint32_t posts_waiting_ = 0;
  uint32_t posts_may_wait_ = 0;
  CallPredictor returns_after_completion_{std::chrono::microseconds(10), 2, 8};
  /// Lenient, since acknowledging a WRITE early can leave both ends waiting for their threads.
  CallPredictor returns_after_write_{std::chrono::microseconds(200), 1, 2};
  CallPredictor returns_after_post_{std::chrono::microseconds(1), 16, 1024};
  Time idle_since_ = kNever;
  Backoff backoff_;

  bool spins_for_events_ = false;  ///< The last wait for one ended while it spun.
  uint32_t waits_without_spin_ = 0;
  uint32_t spin_penalty_ = 0;
};

}  // namespace verbena::nic::runtime
