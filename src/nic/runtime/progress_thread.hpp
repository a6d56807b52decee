#pragma once

#include <pthread.h>

#include <atomic>

#include "nic/runtime/backoff.hpp"
#include "nic/runtime/biased_lock.hpp"
#include "nic/runtime/driver.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::runtime {

/// What the program has lately done with the device.
struct ProgramCalls {
  Time last;
  Time last_post;
  bool posted_since_poll = false;
  std::atomic<bool> polled = false;  ///< Since the thread last looked.
};

/// Drives the engine whenever the program does not.
///
///               a poll                        the thread has work, and the program is silent
///   standing by <------  watching  <------>  spinning
///               ------>
///    a whole nap without a poll, or take_over()
///
/// Standing by, it wakes at least once a millisecond and peers ring no doorbell. Watching, it sleeps until a
/// packet or a deadline. Everything here needs the lock.
class ProgressThread {
 public:
  ProgressThread(Driver& driver, BiasedLock& lock, ProgramCalls& calls)
      : driver_(driver), lock_(lock), calls_(calls) {}

  Result<> start();
  /// Releases the lock until the thread has ended.
  void stop();
  void handle_fork() { alarm_.reset(); }

  /// Only then would it notice work that the program has left waiting.
  bool stands_by() const { return standing_by_; }
  void wake();
  /// Wakes it if it would sleep through a deadline or leave packets unsent.
  void update() {
    if (!standing_by_) wake_if_needed();
  }
  /// The program may stop polling.
  void take_over();

 private:
  void wake_if_needed();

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
  ProgramCalls& calls_;
  os::Descriptor alarm_;
  pthread_t thread_{};
  std::atomic<bool> running_ = false;
  bool stopping_ = false;
  bool standing_by_ = false;
  Time wakes_at_;  ///< In the past while it is awake or has been told to wake.
  Time hold_acknowledgements_until_;
  Backoff backoff_;
};

}  // namespace verbena::nic::runtime
