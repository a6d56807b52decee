// What the engine does for any congestion control.

#include "core/wire/hello.hpp"
#include "pair.hpp"

namespace verbena::engine {
namespace {

constexpr NicConfig kNotifying{.cnp_interval = 50us};

/// The time for 2 MB.
Duration move_bytes(Pair& pair, Verb verb) {
  const Time start = pair.network.now();
  for (int i = 0; i < 10; ++i) pair.post(verb, Pair::kBytes);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  return pair.network.now() - start;
}

/// Neither end hears the other's hello, and only a CNP tells of a mark.
void make_foreign(Pair& pair, bool marks) {
  pair.network.filter = [marks](wire::Packet& packet) {
    packet.congestion_experienced = marks && packet.length == 1000 && packet.psn.value() < 1200;
    packet.congestion_echo &= packet.opcode == wire::Opcode::kCongestionNotification;
    return !wire::decode_hello(packet);
  };
}

TEST(Congestion, ACnpFromAForeignPeerSlowsEachControlThatRunsLive) {
  for (const congestion::Algorithm& algorithm : congestion::algorithms()) {
    if (algorithm.needs.known_path || algorithm.name == "none") continue;
    const auto time_with = [&](bool marks) {
      Pair pair(kNotifying, kNotifying);
      pair.a.node.control.emplace().algorithm = algorithm.name;
      make_foreign(pair, marks);
      pair.connect();
      const Duration time = move_bytes(pair, Verb::kWrite);
      EXPECT_EQ(pair.b.nic.counters().cnps_sent, pair.a.nic.counters().cnps_received);
      EXPECT_LE(pair.b.nic.counters().cnps_sent, marks ? time / 50us + 1 : 0);
      return time;
    };
    EXPECT_GT(time_with(true), time_with(false) * 3 / 2) << algorithm.name;
  }
}

TEST(Congestion, ACnpSlowsTheResponsesToAForeignPeersReads) {
  const auto time_with = [](bool marks) {
    Pair pair(kNotifying, kNotifying);
    pair.b.node.control.emplace().algorithm = "swift";
    make_foreign(pair, marks);
    pair.connect();
    return move_bytes(pair, Verb::kRead);
  };
  EXPECT_GT(time_with(true), time_with(false) * 3 / 2);
}

TEST(Congestion, AWindowHoldsReadsAndStatelessConnections) {
  for (const StatelessMode mode : {StatelessMode::kOff, StatelessMode::kOn}) {
    for (const Verb verb : {Verb::kWrite, Verb::kRead}) {
      Pair pair({}, {.stateless = mode});
      pair.a.node.control.emplace().algorithm = "none";
      pair.a.node.context.window_bytes = 8000;
      pair.connect();
      // 250 windows, each of which takes a round trip.
      EXPECT_NEAR(move_bytes(pair, verb) / 1us, 250 * 21, 250);
    }
  }
}

TEST(Congestion, ATxQueuesWindowGrowsByWhatThePathHolds) {
  Pair pair;
  pair.a.nic.configure_tx_queue({}, {.window_bytes = 50'000});
  pair.network.delay = 100us;  // A round trip holds 1 MB.
  pair.connect();
  for (int i = 0; i < 6; ++i) move_bytes(pair, Verb::kWrite);
  EXPECT_LT(move_bytes(pair, Verb::kWrite), 2ms);  // The window alone would take 8 ms.
}

TEST(Congestion, SwiftTellsASlowHostAndARandomLossFromAQueue) {
  const auto time_with = [](Duration jitter, double loss) {
    Pair pair;
    pair.a.node.control.emplace().algorithm = "swift";
    pair.a.node.context = {.line_rate = gbps(100), .host_jitter = jitter};
    pair.network.delay = 100us;
    pair.network.packet_time = 2us;
    pair.connect();
    pair.network.faults.loss = loss;
    move_bytes(pair, Verb::kWrite);
    return move_bytes(pair, Verb::kWrite);
  };
  EXPECT_LT(time_with(1ms, 0.01), time_with(1ms, 0) * 10 / 9);
  EXPECT_GT(time_with(0ms, 0.01), time_with(0ms, 0) * 2);
}

TEST(Congestion, SwiftCountsOneLossWhereGoBackNResendsAWindow) {
  congestion::Config config;
  config.algorithm = "swift";
  const auto window_after = [&](bool goes_back) {
    const auto swift = config.make_controller(
        {.line_rate = gbps(100), .base_round_trip = 100us, .mtu = 1000, .host_jitter = 1ms});
    swift->handle_feedback({.round_trip = 100us}, Time(1ms));
    swift->handle_feedback({.round_trip = 500us, .in_flight = swift->window()}, Time(3ms));
    const uint64_t before = swift->window();
    swift->handle_loss({.bytes = 100'000, .goes_back = goes_back}, Time(4ms));
    return static_cast<double>(swift->window()) / static_cast<double>(before);
  };
  EXPECT_EQ(window_after(true), 1);
  EXPECT_LT(window_after(false), 0.6);
}

}  // namespace
}  // namespace verbena::engine
