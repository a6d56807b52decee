#include "lib/channels/progress_engine.hpp"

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
constexpr Duration kEmptyPollInterval = 50ms;
/// After this long a spinning thread offers its core, which its peer may need.
constexpr Duration kYieldAfter = 10us;
/// A large message gives no completion until its end, so a thread that awaits one spins this many times
/// longer.
constexpr int kPatienceForWrites = 10;
constexpr int kMaxSettleBatches = 8;

constexpr Duration kPollInterval = 8us;
/// A thread that takes less for each event gains nothing from a second one, which would contend with it.
constexpr Duration kBriskTime = 2us;
/// Fewer slow spells in a row may only be a lost core, and the cold cache after it.
constexpr uint32_t kSlowSpells = 4;
/// A brisk thread that was seen this lately is still running.
constexpr Duration kStillTakingTime = 50us;
/// While a thread is that quick, it looks at the clock for one in this many events.
constexpr uint32_t kEventsForEachClockRead = 4;

/// How this thread takes its events.
struct EventLoop {
  const ProgressEngine* engine = nullptr;  ///< At which it took the last one.
  bool backlogged = false;                 ///< It left others behind then, so it will soon be back.
  bool taking = false;                     ///< It is within next_item().
  uint32_t unclocked = 0;
  uint32_t events_in_spell = 1;        ///< Between two looks at the clock.
  uint32_t slow_spells = kSlowSpells;  ///< In a row.
  Time clocked_at{};

  bool brisk() const { return slow_spells < kSlowSpells; }
  void end_spell(Time now) {
    const bool slow = now - clocked_at >= kBriskTime * events_in_spell;
    slow_spells = slow ? std::min(slow_spells + 1, kSlowSpells) : 0;
    events_in_spell = slow ? 1 : kEventsForEachClockRead;
    unclocked = events_in_spell - 1;
  }
};
thread_local EventLoop event_loop;

}  // namespace

Result<std::shared_ptr<ProgressEngine>> ProgressEngine::start(const EndpointOptions& options) {
  auto events = verbs::create_event_channel();
  if (!events) return failure_of(events);
  auto stop = os::adopt(eventfd(0, EFD_CLOEXEC), "create an event descriptor");
  if (!stop) return failure_of(stop);
  auto progress = std::make_shared<ProgressEngine>(options, std::move(*events), std::move(*stop));
  const os::BlockedSignals blocked;
  try {
    progress->background_ = std::thread(&ProgressEngine::run_background, progress.get());
  } catch (const std::system_error& error) {
    return refuse(error.code().value(), "cannot start a thread: {}", error.code().message());
  }
  return progress;
}

ProgressEngine::ProgressEngine(const EndpointOptions& options, verbs::EventChannel events,
                               os::Descriptor stop)
    : options_(options), reactor_(*this, std::move(events)), stop_(std::move(stop)) {}

bool ProgressEngine::close_peers(const std::vector<std::shared_ptr<Peer>>& peers, Duration timeout) {
  with_lock([&](Reactor&) {
    for (const auto& peer : peers) peer->say_goodbye();
  });
  const Time start = os::now();
  bool flushed = true;
  for (const auto& peer : peers) {
    if (!wait(peer->signal(), timeout - (os::now() - start), [&] { return peer->over(); })) {
      with_lock([&](Reactor&) { peer->end(Error{"it was closed here before all was sent", ETIMEDOUT}); });
    }
    flushed &= peer->flushed();
  }
  return flushed;
}

bool ProgressEngine::close(Duration timeout) {
  const std::lock_guard lock(close_mutex_);
  if (closed()) return true;
  const auto peers = with_lock([](Reactor& reactor) {
    reactor.stop_connecting();
    return reactor.live_peers();
  });
  const bool flushed = close_peers(peers, timeout);
  closed_ = true;
  eventfd_write(stop_.get(), 1);
  background_.join();
  standing_by_ = false;
  with_lock([this](Reactor& reactor) {
    reactor.destroy_peers();
    mailbox_.discard_all();
  });
  return flushed;
}

ProgressEngine::Guard::Guard(ProgressEngine& engine) : engine_(engine) {
  ++engine.lock_claims_;
  while (engine.locked_.exchange(true)) std::this_thread::yield();
  --engine.lock_claims_;
  engine.drain_inbox();
}

bool ProgressEngine::try_lock() {
  return lock_claims_.load() == 0 && !locked_.load() && !locked_.exchange(true);
}

void ProgressEngine::unlock(bool may_defer) {
  // A sender pushes and then looks at the lock; this frees the lock and then looks at the inbox. Both are
  // sequentially consistent, so one of the two sees the other.
  do {
    // The background thread stops standing by before it takes the lock, so it cannot miss what is left.
    const bool defers = may_defer && inbox_.load() == nullptr && standing_by_.load();
    if (!defers) {
      drain_inbox();
      if (reactor_.transmit()) {
        const Time now = os::now();
        if (now - last_poll_.load(std::memory_order_relaxed) > kPollInterval) {
          poll(now);
          reactor_.transmit();
        }
      }
    }
    locked_ = false;
  } while (inbox_.load() != nullptr && try_lock());
}

bool ProgressEngine::may_defer(const ChannelCore& channel, size_t bytes) const {
  return event_loop.engine == this && event_loop.backlogged && bytes <= channel::kMaxCopiedBytes &&
         channel.share.priority == 0;
}

bool ProgressEngine::try_send(ChannelCore& channel, std::span<const std::byte> message) {
  if (message.size() > channel::kMaxCopiedBytes || !try_lock()) return false;
  const bool had_others = drain_inbox();
  const bool sent = channel.peer->try_send(channel, message);
  unlock(!had_others && (!sent || may_defer(channel, message.size())));
  return sent;
}

void ProgressEngine::submit(Buffer* outgoing) {
  push(outgoing, may_defer(*outgoing->channel, outgoing->size));
}

void ProgressEngine::handled(const std::shared_ptr<ChannelCore>& channel, Buffer* message) {
  const bool deferred = may_defer(*channel, message->size);
  if (!try_lock()) {
    message->channel = channel;
    return push(message, deferred);
  }
  channel->peer->handled(*channel, message);
  unlock(deferred);
}

void ProgressEngine::push(Buffer* buffer, bool may_defer) {
  buffer->link = inbox_.load(std::memory_order_relaxed);
  while (!inbox_.compare_exchange_weak(buffer->link, buffer)) {
  }
  if (may_defer && standing_by_.load()) return;
  if (try_lock()) unlock();
}

bool ProgressEngine::drain_inbox() {
  if (inbox_.load(std::memory_order_relaxed) == nullptr) return false;
  Buffer* oldest = nullptr;
  for (Buffer* newest = inbox_.exchange(nullptr); newest != nullptr;) {
    Buffer* buffer = std::exchange(newest, newest->link);
    buffer->link = std::exchange(oldest, buffer);
  }
  while (oldest != nullptr) {
    Buffer* buffer = std::exchange(oldest, oldest->link);
    Peer& peer = *buffer->channel->peer;
    if (buffer->incoming) {
      const auto channel = std::move(buffer->channel);
      peer.handled(*channel, buffer);
    } else {
      peer.send(*buffer);
    }
  }
  return true;
}

bool ProgressEngine::poll(Time now) {
  if (polled_in_vain_.load(std::memory_order_relaxed) && polled_in_vain_.exchange(false))
    reactor_.credits().note_empty_poll();
  const bool polled = reactor_.poll(now);
  // A thread that polls for events takes them itself, and wakes another if it needs help.
  mailbox_.publish(event_loop.taking && event_loop.engine == this ? 0 : 1);
  return polled;
}

ProgressEngine::Polled ProgressEngine::try_poll(Time now) {
  if (!try_lock()) return Polled::kLocked;
  last_poll_.store(now, std::memory_order_relaxed);
  drain_inbox();
  reactor_.transmit();
  const Polled quiet = reactor_.open_rendezvous > 0 ? Polled::kAwaitingWrites : Polled::kNothing;
  const Polled polled = poll(now) ? Polled::kCompletions : quiet;
  unlock();
  return polled;
}

bool ProgressEngine::poll_if_due(Time now) {
  return now - last_poll_.load(std::memory_order_relaxed) > kPollInterval && try_poll(now) != Polled::kLocked;
}

bool ProgressEngine::settle() {
  if (Device* device = reactor_.device()) device->arm();
  for (int batch = 0; batch < kMaxSettleBatches; ++batch) {
    const bool more = poll(os::now());
    reactor_.transmit();
    if (!more) return true;
  }
  return false;
}

bool ProgressEngine::hand_over() {
  const Guard guard(*this);
  if (!settle()) return false;
  last_hand_over_ = last_poll_.load();
  return true;
}

ProgressEngine::Waited ProgressEngine::spin(Signal& signal, uint32_t seen, Time deadline, Time& spin_from) {
  for (;;) {
    const Time now = os::now();
    const Polled polled = try_poll(now);
    if (signal.version() != seen) return Waited::kChange;
    // Whoever keeps the queue pairs busy stays awake, also if none of that is for it yet. Posting can take
    // long.
    if (polled == Polled::kCompletions) spin_from = os::now();
    if (now >= deadline) {
      // An event loop is about to sleep on the descriptor.
      if (mailbox_.has_descriptor()) hand_over();
      return signal.version() != seen ? Waited::kChange : Waited::kDeadline;
    }
    const int patience = polled == Polled::kAwaitingWrites ? kPatienceForWrites : 1;
    if ((now - spin_from) / patience >= options_.spin_time && hand_over()) return Waited::kHandedOver;
    if (polled == Polled::kLocked || now - spin_from > kYieldAfter) std::this_thread::yield();
  }
}

void ProgressEngine::sleep(Signal& signal, uint32_t seen, Time deadline, Time& spin_from) const {
  const Duration longest = options_.credits ? kEmptyPollInterval : kLongestSleep;
  signal.sleep(seen, std::clamp<Duration>(deadline - os::now(), 0ns, longest));
  if (signal.version() != seen) spin_from = os::now();
}

std::optional<Mailbox::Item> ProgressEngine::next_item(Duration timeout) {
  EventLoop& loop = event_loop;
  if (loop.engine != this) loop = {this};
  loop.taking = true;
  if (loop.unclocked-- == 0) {
    const Time now = os::now();
    loop.end_spell(now);
    const bool rested = loop.brisk() && give_way(now, timeout);
    loop.clocked_at = rested || poll_if_due(now) ? os::now() : now;
    timeout -= std::min(timeout, loop.clocked_at - now);
  }
  auto item = mailbox_.take_item();
  if (!item) {
    item = await_item(timeout);
    loop.clocked_at = os::now();
  }
  loop.taking = false;
  loop.backlogged = item && item->more;
  // Should a brisk thread stay away after all, the background thread wakes another.
  if (!item || !loop.brisk() || !standing_by_.load(std::memory_order_relaxed))
    wake_next_taker(loop.backlogged);
  return item;
}

bool ProgressEngine::give_way(Time now, Duration timeout) {
  if (brisk_taker_.load(std::memory_order_relaxed) == &event_loop || timeout <= 0ns || !standing_by_.load() ||
      now - brisk_taker_seen_.load(std::memory_order_relaxed) > kStillTakingTime) {
    brisk_taker_.store(&event_loop, std::memory_order_relaxed);
    brisk_taker_seen_.store(now, std::memory_order_relaxed);
    return false;
  }
  Signal& signal = mailbox_.signal();
  const Signal::Watch watch(signal);
  const uint32_t seen = signal.version();
  if (!closed()) signal.sleep(seen, std::min(timeout, kLongestSleep));
  return true;
}

void ProgressEngine::wake_next_taker(bool backlogged) {
  if (backlogged || !polling_for_events_.load()) mailbox_.signal().raise(1);
}

std::optional<Mailbox::Item> ProgressEngine::await_item(Duration timeout) {
  Signal& signal = mailbox_.signal();
  const Signal::Watch watch(signal);
  Time spin_from = os::now();
  const Time deadline = deadline_after(timeout, spin_from);
  for (;;) {
    const uint32_t seen = signal.version();
    if (auto item = mailbox_.take_item()) return item;
    note_empty_poll();
    if (closed()) return std::nullopt;
    const Time now = os::now();
    const bool leads = !polling_for_events_.exchange(true);
    if (!leads && now < deadline) {
      try_poll(now);
      signal.sleep(seen, std::min(deadline - now, kLongestSleep));
      spin_from = os::now();
      continue;
    }
    const Waited waited = spin(signal, seen, deadline, spin_from);
    if (leads) polling_for_events_ = false;
    if (waited == Waited::kDeadline) return std::nullopt;
    if (waited == Waited::kHandedOver) sleep(signal, seen, deadline, spin_from);
  }
}

void ProgressEngine::run_background() {
  enum : size_t { kStop, kCm, kCompletions };
  std::array<pollfd, 3> sources{{{stop_.get(), POLLIN}, {reactor_.cm_descriptor(), POLLIN}, {-1, POLLIN}}};
  Time seen_poll{};
  uint64_t seen_taken = 0;
  for (Duration nap = kLongestSleep; !closed();) {
    const timespec limit = os::to_timespec(nap);
    const bool woken = ppoll(sources.data(), sources.size(), &limit, nullptr) > 0;
    const Time last_poll = last_poll_.load();
    const bool others_poll =
        std::exchange(seen_poll, last_poll) != last_poll && last_poll != last_hand_over_.load();
    nap = kTakeOverTime;
    standing_by_ = others_poll;
    if (mailbox_.is_neglected(seen_taken)) mailbox_.signal().raise(1);
    if (others_poll && !woken) continue;

    const Guard guard(*this);
    if (sources[kCompletions].revents != 0) reactor_.device()->take_notifications();
    if (sources[kCm].revents != 0) reactor_.handle_cm_events(os::now());
    if (const Device* device = reactor_.device())
      sources[kCompletions].fd = device->notification_descriptor();
    if (others_poll) {
      poll(os::now());
    } else {
      nap = settle() ? std::clamp<Duration>(reactor_.next_deadline() - os::now(), 0ns, kLongestSleep) : 0ns;
      if (mailbox_.is_neglected(seen_taken)) mailbox_.signal().raise(1);
    }
  }
}

}  // namespace verbena::lib
