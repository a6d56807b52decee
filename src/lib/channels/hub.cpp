#include "lib/channels/hub.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "os/signals.hpp"

namespace verbena::lib {
namespace {

using namespace std::chrono_literals;

/// How long completions may lie unseen after the application has stopped polling without a word.
constexpr Duration kTakeOverTime = 1ms;
constexpr Duration kLongestSleep = 1s;
/// With credits, a sleeping receiver must show now and then that it still wants a message.
constexpr Duration kHungerInterval = 50ms;
/// After this long a spinning thread offers its core, which its peer may need.
constexpr Duration kYieldAfter = 10us;
/// A large message gives no completion until its end, so a thread that awaits one spins this many times
/// longer.
constexpr int kPatienceForWrites = 10;
constexpr int kMaxSettleBatches = 8;

/// The hub at which this thread left events behind when it last took one.
thread_local const Hub* backlogged_hub = nullptr;

}  // namespace

Result<std::shared_ptr<Hub>> Hub::start(const EndpointOptions& options) {
  auto events = verbs::create_event_channel();
  if (!events) return failure_of(events);
  auto stop = os::adopt(eventfd(0, EFD_CLOEXEC), "create an event descriptor");
  if (!stop) return failure_of(stop);
  auto hub = std::make_shared<Hub>(options, std::move(*events), std::move(*stop));
  const os::BlockedSignals blocked;
  try {
    hub->background_ = std::thread(&Hub::run_background, hub.get());
  } catch (const std::system_error& error) {
    return refuse(error.code().value(), "cannot start a thread: {}", error.code().message());
  }
  return hub;
}

Hub::Hub(const EndpointOptions& options, verbs::EventChannel events, os::Descriptor stop)
    : options_(options), reactor_(*this, std::move(events)), stop_(std::move(stop)) {}

bool Hub::close_peers(const std::vector<std::shared_ptr<Peer>>& peers, Duration timeout) {
  with_role([&](Reactor&) {
    for (const auto& peer : peers) peer->say_goodbye();
  });
  const Time start = os::now();
  bool flushed = true;
  for (const auto& peer : peers) {
    if (!wait(peer->signal(), timeout - (os::now() - start), [&] { return peer->over(); })) {
      with_role([&](Reactor&) { peer->end(Error{"it was closed here before all was sent", ETIMEDOUT}); });
    }
    flushed &= peer->flushed();
  }
  return flushed;
}

bool Hub::close(Duration timeout) {
  const std::lock_guard lock(close_mutex_);
  if (closed()) return true;
  const auto peers = with_role([](Reactor& reactor) {
    reactor.stop_connecting();
    return reactor.live_peers();
  });
  const bool flushed = close_peers(peers, timeout);
  closed_ = true;
  eventfd_write(stop_.get(), 1);
  background_.join();
  standing_by_ = false;
  with_role([](Reactor& reactor) { reactor.destroy_peers(); });
  mailbox_.discard_all();
  return flushed;
}

Hub::Role::Role(Hub& hub) : hub_(hub) {
  ++hub.role_claims_;
  while (hub.role_taken_.exchange(true)) std::this_thread::yield();
  --hub.role_claims_;
  hub.drain_inbox();
}

bool Hub::try_take_role() {
  return role_claims_.load() == 0 && !role_taken_.load() && !role_taken_.exchange(true);
}

void Hub::release_role() {
  // A sender pushes and then looks at the role; this frees the role and then looks at the inbox. Both are
  // sequentially consistent, so one of the two sees the other.
  do {
    drain_inbox();
    if (reactor_.transmit()) {
      const Time now = os::now();
      if (now - last_poll_.load(std::memory_order_relaxed) > kPollInterval) {
        poll(now);
        reactor_.transmit();
      }
    }
    role_taken_ = false;
  } while (inbox_.load() != nullptr && try_take_role());
}

void Hub::note_event(bool more) { backlogged_hub = more ? this : nullptr; }

bool Hub::may_wait_for_next_poll(const Buffer& buffer) const {
  return backlogged_hub == this && buffer.size <= channel::kMaxCopiedBytes &&
         buffer.channel->share.priority == 0 &&
         os::now() - last_poll_.load(std::memory_order_relaxed) < kPollInterval;
}

void Hub::submit(Buffer* buffer) {
  const bool may_wait = may_wait_for_next_poll(*buffer);
  buffer->link = inbox_.load(std::memory_order_relaxed);
  while (!inbox_.compare_exchange_weak(buffer->link, buffer)) {
  }
  // The background thread stops standing by before it looks at the inbox, so it cannot miss this.
  if (may_wait && standing_by_.load()) return;
  if (try_take_role()) release_role();
}

void Hub::drain_inbox() {
  if (inbox_.load(std::memory_order_relaxed) == nullptr) return;
  Buffer* oldest = nullptr;
  for (Buffer* newest = inbox_.exchange(nullptr); newest != nullptr;) {
    Buffer* buffer = std::exchange(newest, newest->link);
    buffer->link = std::exchange(oldest, buffer);
  }
  while (oldest != nullptr) {
    Buffer* buffer = std::exchange(oldest, oldest->link);
    Peer& peer = *buffer->channel->peer;
    if (buffer->incoming) {
      peer.handled(buffer);
    } else {
      peer.send(*buffer);
    }
  }
}

bool Hub::poll(Time now) {
  if (hungry_.load(std::memory_order_relaxed) && hungry_.exchange(false)) reactor_.credits().note_hunger();
  return reactor_.poll(now);
}

Hub::Polled Hub::try_poll(Time now) {
  if (!try_take_role()) return Polled::kRoleTaken;
  last_poll_.store(now, std::memory_order_relaxed);
  drain_inbox();
  reactor_.transmit();
  const Polled quiet = reactor_.open_landings > 0 ? Polled::kAwaitingWrites : Polled::kNothing;
  const Polled polled = poll(now) ? Polled::kCompletions : quiet;
  release_role();
  return polled;
}

bool Hub::settle() {
  if (Device* device = reactor_.device()) device->arm();
  for (int batch = 0; batch < kMaxSettleBatches; ++batch) {
    const bool more = poll(os::now());
    reactor_.transmit();
    if (!more) return true;
  }
  return false;
}

bool Hub::hand_over() {
  const Role role(*this);
  if (!settle()) return false;
  last_hand_over_ = last_poll_.load();
  return true;
}

/// False at the deadline. True may also be a false alarm.
bool Hub::await_change(Signal& signal, uint32_t seen, Time deadline, Time& spin_from) {
  for (;;) {
    const Time now = os::now();
    const Polled polled = try_poll(now);
    if (signal.version() != seen) return true;
    // Whoever keeps the queue pairs busy stays awake, also if none of that is for it yet. Posting can take
    // long.
    if (polled == Polled::kCompletions) spin_from = os::now();
    if (now >= deadline) {
      // An event loop is about to sleep on the descriptor.
      if (mailbox_.has_descriptor()) hand_over();
      return signal.version() != seen;
    }
    const int patience = polled == Polled::kAwaitingWrites ? kPatienceForWrites : 1;
    if ((now - spin_from) / patience >= options_.spin_time && hand_over()) {
      signal.sleep(seen, std::min(deadline - now, options_.credits ? kHungerInterval : kLongestSleep));
      if (signal.version() != seen) spin_from = os::now();
      return true;
    }
    if (polled == Polled::kRoleTaken || now - spin_from > kYieldAfter) std::this_thread::yield();
  }
}

void Hub::run_background() {
  enum : size_t { kStop, kCm, kCompletions };
  std::array<pollfd, 3> sources{{{stop_.get(), POLLIN}, {reactor_.cm_descriptor(), POLLIN}, {-1, POLLIN}}};
  Time seen_poll{};
  for (Duration nap = kLongestSleep; !closed();) {
    const timespec limit = os::to_timespec(nap);
    const bool woken = ppoll(sources.data(), sources.size(), &limit, nullptr) > 0;
    const Time last_poll = last_poll_.load();
    const bool others_poll =
        std::exchange(seen_poll, last_poll) != last_poll && last_poll != last_hand_over_.load();
    nap = kTakeOverTime;
    standing_by_ = others_poll;
    if (others_poll && !woken) continue;

    const Role role(*this);
    if (sources[kCompletions].revents != 0) reactor_.device()->take_notifications();
    if (sources[kCm].revents != 0) reactor_.handle_cm_events(os::now());
    if (const Device* device = reactor_.device())
      sources[kCompletions].fd = device->notification_descriptor();
    if (others_poll) {
      poll(os::now());
    } else {
      nap = settle() ? std::clamp<Duration>(reactor_.next_deadline() - os::now(), 0ns, kLongestSleep) : 0ns;
    }
  }
}

}  // namespace verbena::lib
