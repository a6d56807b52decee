#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "lib/channels/mailbox.hpp"
#include "lib/channels/reactor.hpp"
#include "lib/verbs/bounds.hpp"
#include "os/clock.hpp"
#include "os/descriptor.hpp"

namespace verbena::lib {

/// An endpoint's threading. Avatar's worker and poller are whichever thread holds a combining lock:
///
///   senders --if it is taken--> inbox (lock-free) --> the lock: Reactor, queue pairs --> Mailbox -->
///   receivers
///
/// A sender never waits for the lock: if it is taken, its holder finds the message before letting go. A
/// waiting thread polls for a while, then arms the completion queue and sleeps. The background thread takes
/// the lock when that fires, or when nobody has polled for a millisecond.
///
/// A thread that works through a backlog of events leaves what it sends for its next poll, a few microseconds
/// later, so that its answers share frames. Of the threads that wait for events, one polls and the rest
/// sleep. They are woken when handling takes longer than waking them would.
class ProgressEngine : public std::enable_shared_from_this<ProgressEngine> {
 public:
  static Result<std::shared_ptr<ProgressEngine>> start(const EndpointOptions& options);
  ProgressEngine(const EndpointOptions& options, verbs::EventChannel events, os::Descriptor stop);

  const EndpointOptions& options() const { return options_; }
  Mailbox& mailbox() { return mailbox_; }
  /// Only with the lock.
  Reactor& reactor() { return reactor_; }
  bool closed() const { return closed_.load(); }
  /// False if something that was sent may not have arrived.
  bool close(Duration timeout);
  bool close_peers(const std::vector<std::shared_ptr<Peer>>& peers, Duration timeout);

  /// Copies a small message straight into a frame. False if it must be submitted.
  bool try_send(ChannelCore& channel, std::span<const std::byte> message);
  /// The caller of these two must keep the engine alive.
  void submit(Buffer* outgoing);
  void handled(const std::shared_ptr<ChannelCore>& channel, Buffer* message);
  /// Nothing if the time ran out, or the endpoint is closed.
  std::optional<Mailbox::Item> next_item(Duration timeout);
  /// The application asked for a message and found none.
  void note_empty_poll() {
    if (options_.credits) polled_in_vain_.store(true, std::memory_order_relaxed);
  }

  /// Waits for the lock, and calls `action` after everything that was submitted before.
  template <typename Action>
  auto with_lock(Action action) {
    const Guard guard(*this);
    return action(reactor_);
  }

  /// Makes progress until `attempt` returns true, or the time runs out. It is tried again whenever `signal`
  /// has been raised.
  template <typename Attempt>
  bool wait(Signal& signal, Duration timeout, Attempt attempt) {
    const Time start = os::now();
    const Time deadline = deadline_after(timeout, start);
    poll_if_due(start);
    const Signal::Watch watch(signal);
    for (Time spin_from = start;;) {
      const uint32_t seen = signal.version();
      if (attempt()) return true;
      const Waited waited = spin(signal, seen, deadline, spin_from);
      if (waited == Waited::kDeadline) return false;
      if (waited == Waited::kHandedOver) sleep(signal, seen, deadline, spin_from);
    }
  }

 private:
  class Guard {
   public:
    explicit Guard(ProgressEngine& engine);
    ~Guard() { engine_.unlock(); }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

   private:
    ProgressEngine& engine_;
  };

  enum class Polled : uint8_t { kLocked, kNothing, kAwaitingWrites, kCompletions };
  enum class Waited : uint8_t { kChange, kDeadline, kHandedOver };

  bool try_lock();
  /// Posts what waits, unless the caller `may_defer` that to its next poll.
  void unlock(bool may_defer = false);
  bool may_defer(const ChannelCore& channel, size_t bytes) const;
  void push(Buffer* buffer, bool may_defer);
  /// False if it was empty.
  bool drain_inbox();

  bool poll(Time now);
  Polled try_poll(Time now);
  /// Even with work at hand, more urgent work may have arrived.
  bool poll_if_due(Time now);
  /// Arms the completion queue and empties it. False if it would not empty.
  bool settle();
  bool hand_over();
  /// Polls until the signal has been raised, the deadline comes, or it is time to sleep.
  Waited spin(Signal& signal, uint32_t seen, Time deadline, Time& spin_from);
  void sleep(Signal& signal, uint32_t seen, Time deadline, Time& spin_from) const;
  /// Sleeps if another brisk thread is taking events this very moment. False if it did not.
  bool give_way(Time now, Duration timeout);
  void wake_next_taker(bool backlogged);
  std::optional<Mailbox::Item> await_item(Duration timeout);
  void run_background();

  const EndpointOptions options_;
  Mailbox mailbox_;
  Reactor reactor_;

  std::atomic<Buffer*> inbox_ = nullptr;  ///< Newest first.
  std::atomic<bool> locked_ = false;
  std::atomic<uint32_t> lock_claims_ = 0;  ///< Threads that wait for it, and go before those that only try.
  std::atomic<Time> last_poll_{};          ///< By the application.
  std::atomic<Time> last_hand_over_{};     ///< The last poll of a thread that then stopped polling.
  std::atomic<bool> polling_for_events_ = false;
  std::atomic<const void*> brisk_taker_ = nullptr;
  std::atomic<Time> brisk_taker_seen_{};
  std::atomic<bool> polled_in_vain_ = false;
  std::atomic<bool> standing_by_ = false;  ///< The background thread will look again within a millisecond.

  std::mutex close_mutex_;
  std::atomic<bool> closed_ = false;
  os::Descriptor stop_;
  std::thread background_;
};

}  // namespace verbena::lib
