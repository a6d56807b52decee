#include "fault_run.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/base/random.hpp"
#include "link.hpp"

namespace verbena::channel::test {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kLargestMessage = 40'000;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

/// Knows what was sent in one direction of each channel, and so what must come next.
class DeliveryChecker {
 public:
  Bytes next_message(const End& to, ChannelId channel, uint32_t size) {
    expected_[{&to, channel}].push_back({++labels_, size});
    return pattern(labels_, size);
  }
  void check(const End& at, ChannelId channel, const Bytes& message) {
    auto& expected = expected_[{&at, channel}];
    require(!expected.empty(), "delivery: a message that was not sent");
    const Bytes sent = pattern(expected.front().first, expected.front().second);
    expected.pop_front();
    require(sent.size() == message.size(), "delivery: the wrong message");
    require(sent.empty() || std::memcmp(sent.data(), message.data(), sent.size()) == 0,
            "delivery: wrong bytes");
  }
  bool awaits(const End& at, ChannelId channel) { return !expected_[{&at, channel}].empty(); }

 private:
  std::map<std::pair<const End*, ChannelId>, std::deque<std::pair<uint64_t, uint32_t>>> expected_;
  uint64_t labels_ = 0;
};

class FaultRun {
 public:
  FaultRun(uint64_t seed, Mode mode, Plant plant)
      : random_(seed),
        plant_(plant),
        limits_(choose_limits(mode)),
        server_pool_(planted(limits_)),
        client_pool_({.window = limits_.window}) {
    settings_.schedule = {1024U << random_.below(7), 1024U << random_.below(9)};
    settings_.peer_timeout = 0s;
    for (uint64_t count = 1 + random_.below(3); count-- > 0;) connect();
  }

  void run() {
    for (int step = 0; step < 1200; ++step) faulty_step();
    heal();
    say_goodbye();
  }

 private:
  CreditSettings choose_limits(Mode mode) {
    // Half of the runs never write off a stall. Only those promise the budget whatever happens.
    return {.window = 2048U << random_.below(8),
            .budget = mode == Mode::kCredits ? 512U << random_.below(10) : 0,
            .idle_time = 200us,
            .stall_time = random_.chance(0.5) ? Duration(1ms) : Duration(1h)};
  }
  CreditSettings planted(CreditSettings limits) const {
    if (plant_ == Plant::kLooseLimit) (limits.budget != 0 ? limits.budget *= 8 : limits.window *= 8);
    return limits;
  }

  void connect() {
    Link& link = links_.emplace_back(settings_, client_pool_, server_pool_, now_);
    link.server.on_delivery = [this](Stream& stream, Bytes message) { deliver(stream, std::move(message)); };
    link.client.open();
  }

  void deliver(Stream& stream, Bytes message) {
    const Plant plant = ++deliveries_ % 5 == 0 && !message.empty() ? plant_ : Plant::kNone;
    if (plant == Plant::kWrongByte) message.back() ^= std::byte{1};
    if (plant == Plant::kDuplicate) stream.inbox.push_back(message);
    if (plant == Plant::kSwap) return stream.inbox.push_front(std::move(message));
    if (plant != Plant::kLoss) stream.inbox.push_back(std::move(message));
  }

  template <typename Container>
  auto& pick(Container& items) {
    return *std::next(items.begin(), random_.below(items.size()));
  }

  void faulty_step() {
    Link& link = pick(links_);
    End& end = random_.chance(0.5) ? link.client : link.server;
    advance(random_.chance(0.01) ? 1ms : 2us);
    if (random_.chance(0.002)) connect();
    if (!end.session) return;
    if (random_.chance(end.peer->session ? 0.001 : 0.05)) {
      end.stop("killed");
    } else if (random_.chance(0.4)) {
      act(end, &end == &link.client);
    } else {
      move(end);
    }
    check_limits();
  }

  void move(End& end) {
    end.session->transmit();
    for (uint64_t count = random_.below(4); count > 0 && end.carry();) --count;
    for (uint64_t count = random_.below(5); count > 0 && end.complete();) --count;
    require(end.peer->session || end.peer->error == "killed", "protocol: an honest peer was disconnected");
  }

  void act(End& end, bool is_client) {
    if (end.streams.empty() || random_.chance(0.03)) {
      end.open({static_cast<uint8_t>(random_.below(3)), static_cast<uint16_t>(1 + random_.below(4))});
      return;
    }
    Stream& stream = pick(end.streams).second;
    if (stream.closed_here) return;
    if (random_.chance(0.02)) return end.close(stream);
    if (!stream.closed_by_peer && random_.chance(is_client ? 0.7 : 0.2)) {
      const uint32_t size = random_.below(random_.chance(0.2) ? kLargestMessage : 1500);
      return end.send(stream.id, deliveries_checker_.next_message(*end.peer, stream.id, size));
    }
    if (stream.inbox.empty()) return server_pool_.note_empty_poll();
    handle(end, stream);
  }

  void handle(End& end, Stream& stream) {
    deliveries_checker_.check(end, stream.id, stream.inbox.front());
    if (plant_ == Plant::kLeakedCredit) return stream.inbox.pop_front();
    end.handle(stream);
  }

  void advance(Duration time) {
    now_ += time;
    server_pool_.handle_timers(now_);
    client_pool_.handle_timers(now_);
  }

  void check_limits() const {
    uint64_t total = 0;
    for (const Link& link : links_) {
      total += link.server.unhandled_bytes();
      for (const auto& entry : link.server.streams) {
        uint64_t bytes = 0;
        for (const Bytes& message : entry.second.inbox) {
          bytes += message.size();
        }
        require(bytes <= limits_.window + kLargestMessage + 64, "limit: a channel is past its window");
      }
    }
    if (limits_.budget == 0 || limits_.stall_time < 1h) return;
    // One grant may exceed the budget, for one message. It may then be spent on several small ones.
    require(total <= std::max<uint64_t>(limits_.budget, cost_of(kLargestMessage)), "limit: past the budget");
  }

  /// Gives whether a message is still owed to somebody who listens.
  bool read_everything(End& end) {
    bool owed = false;
    for (auto& [channel, stream] : end.streams) {
      while (!stream.inbox.empty()) handle(end, stream);
      owed |= !stream.closed_here && deliveries_checker_.awaits(end, channel);
    }
    return owed || end.unfinished_submissions() > 0;
  }

  void heal() {
    for (Link& link : links_) {
      if (link.client.session && link.server.session) continue;
      link.client.stop("killed");
      link.server.stop("killed");
    }
    for (int quiet_rounds = 0; quiet_rounds < 50;) {
      bool moved = false;
      bool owed = false;
      for (Link& link : links_) {
        if (link.client.error == "killed") continue;
        owed |= read_everything(link.client);
        owed |= read_everything(link.server);
        moved |= link.step();
        require(link.client.session && link.server.session, "protocol: an honest peer was disconnected");
      }
      check_limits();
      if (!moved && !owed) return;
      advance(moved ? 2us : 100us);
      quiet_rounds = moved ? 0 : quiet_rounds + 1;
    }
    require(false, "progress: messages are stuck");
  }

  void say_goodbye() {
    for (Link& link : links_) {
      if (link.client.session) {
        (random_.chance(0.5) ? link.client : link.server).session->say_goodbye();
        link.settle();
        require(link.client.session && link.server.session, "protocol: a goodbye was refused");
        require(link.client.session->ended() && link.server.session->ended(), "progress: no goodbye");
      }
      for (End* end : {&link.client, &link.server}) {
        end->stop("killed");
        require(end->unfinished_submissions() == 0 && end->rendezvous_buffers() == 0,
                "leak: memory did not come back");
      }
    }
    require(server_pool_.held() == 0 && client_pool_.held() == 0, "leak: credit did not come back");
  }

  Random random_;
  Plant plant_;
  CreditSettings limits_;
  CreditPool server_pool_;
  CreditPool client_pool_;
  SessionSettings settings_;
  std::list<Link> links_;
  DeliveryChecker deliveries_checker_;
  Time now_{};
  uint64_t deliveries_ = 0;
};

}  // namespace

std::string run_with_faults(uint64_t seed, Mode mode, Plant plant) {
  try {
    FaultRun(seed, mode, plant).run();
    return "";
  } catch (const std::logic_error& violation) {
    return violation.what();
  }
}

}  // namespace verbena::channel::test
