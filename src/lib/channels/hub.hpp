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

/// An endpoint's threading. Avatar's worker and poller are one role, which whoever is there takes:
///
///   senders --push--> inbox (lock-free) --> the role: Reactor, queue pairs --> Mailbox --> receivers
///
/// A sender never waits for the role: if it is taken, its holder finds the message before letting go. A
/// waiting thread polls for a while, then arms the completion queue and sleeps. The background thread takes
/// the role when that fires, or when nobody has polled for a millisecond.
///
/// A thread that works through a backlog of events leaves what it sends for its next poll, a few microseconds
/// later, so that its answers share frames.
class Hub : public std::enable_shared_from_this<Hub> {
 public:
  static Result<std::shared_ptr<Hub>> start(const EndpointOptions& options);
  Hub(const EndpointOptions& options, verbs::EventChannel events, os::Descriptor stop);

  const EndpointOptions& options() const { return options_; }
  Mailbox& mailbox() { return mailbox_; }
  /// Only with the role.
  Reactor& reactor() { return reactor_; }
  bool closed() const { return closed_.load(); }
  /// False if something that was sent may not have arrived.
  bool close(Duration timeout);
  bool close_peers(const std::vector<std::shared_ptr<Peer>>& peers, Duration timeout);

  /// An outgoing buffer to send, or an incoming one that is handled. The caller must keep the hub alive.
  void submit(Buffer* buffer);
  /// This thread took an event, and so will soon be back if `more` wait.
  void note_event(bool more);
  /// The application asked for a message and found none.
  void note_hunger() {
    if (options_.credits) hungry_.store(true, std::memory_order_relaxed);
  }

  /// Waits for the role, and calls `action` after everything that was submitted before.
  template <typename Action>
  auto with_role(Action action) {
    const Role role(*this);
    return action(reactor_);
  }

  /// Makes progress until `attempt` returns true, or the time runs out. It is tried again whenever `signal`
  /// has been raised.
  template <typename Attempt>
  bool wait(Signal& signal, Duration timeout, Attempt attempt) {
    const Time start = os::now();
    const Time deadline = deadline_after(timeout, start);
    // Even with work at hand, more urgent work may have arrived.
    if (start - last_poll_.load(std::memory_order_relaxed) > kPollInterval) try_poll(start);
    for (Time spin_from = start;;) {
      const uint32_t seen = signal.version();
      if (attempt()) return true;
      if (!await_change(signal, seen, deadline, spin_from)) return false;
    }
  }

 private:
  static constexpr Duration kPollInterval = std::chrono::microseconds(4);

  class Role {
   public:
    explicit Role(Hub& hub);
    ~Role() { hub_.release_role(); }
    Role(const Role&) = delete;
    Role& operator=(const Role&) = delete;

   private:
    Hub& hub_;
  };

  bool may_wait_for_next_poll(const Buffer& buffer) const;
  bool try_take_role();
  void release_role();
  void drain_inbox();
  bool poll(Time now);
  enum class Polled : uint8_t { kRoleTaken, kNothing, kAwaitingWrites, kCompletions };
  Polled try_poll(Time now);
  /// Arms the completion queue and empties it. False if it would not empty.
  bool settle();
  bool hand_over();
  bool await_change(Signal& signal, uint32_t seen, Time deadline, Time& spin_from);
  void run_background();

  const EndpointOptions options_;
  Mailbox mailbox_;
  Reactor reactor_;

  std::atomic<Buffer*> inbox_ = nullptr;  ///< Newest first.
  std::atomic<bool> role_taken_ = false;
  std::atomic<uint32_t> role_claims_ = 0;  ///< Threads that wait for it, and go before those that only try.
  std::atomic<Time> last_poll_{};          ///< By the application.
  std::atomic<Time> last_hand_over_{};     ///< The last poll of a thread that then stopped polling.
  std::atomic<bool> hungry_ = false;
  std::atomic<bool> standing_by_ = false;  ///< The background thread will look again within a millisecond.

  std::mutex close_mutex_;
  std::atomic<bool> closed_ = false;
  os::Descriptor stop_;
  std::thread background_;
};

}  // namespace verbena::lib
