#include <map>

#include "core/wire/hello.hpp"
#include "core/wire/selective_ack.hpp"
#include "pair.hpp"

namespace verbena::engine {
namespace {

constexpr NicConfig kQuick{.recovery = {.max_probe_delay = 10us}};
constexpr NicConfig kGoBackN{.recovery = {.mode = Recovery::kGoBackN}};
constexpr NicConfig kPaper{.recovery = {.mode = Recovery::kMeloPaper}};

/// Moves 100 packets, dropping each PSN as often as `drops` says. Gives the time that it took.
Duration transfer(Pair& pair, Verb verb, std::map<uint32_t, int> drops) {
  pair.connect();
  if (verb == Verb::kRead)
    std::swap_ranges(pair.a.memory.begin(), pair.a.memory.end(), pair.b.memory.begin());
  pair.network.filter = [&](wire::Packet& packet) {
    return packet.length != 1000 || drops[packet.psn.value()]-- <= 0;
  };
  const Time start = pair.network.now();
  pair.post(verb, 100'000);
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  EXPECT_TRUE(pair.arrived(100'000));
  pair.network.filter = nullptr;
  return pair.network.now() - start;
}

TEST(Recovery, OneLostPacketCostsOnePacket) {
  for (const NicConfig& config : {kQuick, kPaper}) {
    Pair pair(config, config);
    transfer(pair, Verb::kWrite, {{10, 1}});
    EXPECT_EQ(pair.a.nic.counters().packets_resent, 1U);
  }
}

TEST(Recovery, GoBackNResendsAllThatFollowed) {
  Pair pair(kGoBackN, kQuick);
  transfer(pair, Verb::kWrite, {{10, 1}});
  EXPECT_EQ(pair.a.nic.counters().packets_resent, 90U);
  EXPECT_EQ(pair.b.nic.counters().selective_naks_sent, 0U);
}

TEST(Recovery, APeerThatIsBehindUsesUpNoRetry) {
  Pair pair(kGoBackN, kGoBackN);
  pair.connect();
  wire::Packet old_answer;
  pair.network.tap = [&](const wire::Packet& packet) { old_answer = packet; };
  pair.post(Verb::kWrite, 8);
  ASSERT_EQ(pair.status(pair.a.sent), "SUCCESS");
  pair.a.node.silence = PeerSilence::kBehind;
  pair.network.faults.loss = 1;
  pair.post(Verb::kWrite, 8);
  pair.network.run_for(10s);
  // A stale answer in the very instant of a time-out.
  const Time due = pair.a.nic.next_deadline();
  pair.a.nic.handle_packet(old_answer, due);
  pair.a.nic.handle_timers(due);
  EXPECT_GT(pair.a.nic.next_deadline(), due);
  EXPECT_EQ(pair.a.nic.counters().timeouts + pair.a.nic.counters().packets_resent, 0U);

  pair.a.node.silence = PeerSilence::kUnexplained;
  EXPECT_EQ(pair.status(pair.a.sent), "RETRY_EXC_ERR");
}

TEST(Recovery, ProbesAfterATimeOutDoNotFloodASlowPeer) {
  constexpr TxQueueConfig kToABuffer{.window_bytes = 1 << 20, .probes_after_timeout = true};
  Pair slow(kGoBackN, kGoBackN);
  slow.a.nic.configure_tx_queue({}, kToABuffer);
  slow.network.delay = 400ms;  // The round trip is longer than eight plain time-outs.
  transfer(slow, Verb::kWrite, {});
  EXPECT_EQ(slow.a.nic.counters().timeouts, 4U);
  EXPECT_EQ(slow.a.nic.counters().packets_resent, 8U);

  Pair reading(kGoBackN, kGoBackN);
  reading.a.nic.configure_tx_queue({}, kToABuffer);
  reading.connect();
  reading.network.delay = 50ms;
  for (int i = 0; i < 10; ++i) reading.post(Verb::kRead, 10'000);
  for (int i = 0; i < 10; ++i) ASSERT_EQ(reading.status(reading.a.sent), "SUCCESS");
  reading.network.run_for(1s);
  EXPECT_EQ(Nic::counters(*reading.b.queue_pair).bytes_sent, 120'000U);

  Pair lossy(kGoBackN, kGoBackN);
  lossy.a.nic.configure_tx_queue({}, kToABuffer);
  std::map<uint32_t, int> tail;
  for (uint32_t psn = 50; psn < 100; ++psn) tail[psn] = 1;
  transfer(lossy, Verb::kWrite, tail);
  EXPECT_EQ(lossy.a.nic.counters().timeouts, 1U);
}

TEST(Recovery, ALostReadResponseIsAskedForAlone) {
  Pair pair(kQuick, kQuick);
  transfer(pair, Verb::kRead, {{10, 1}});
  EXPECT_EQ(Nic::counters(*pair.b.queue_pair).bytes_sent, 101'000U);
}

TEST(Recovery, ALostResendAndALostTailNeedNoTimeOut) {
  for (const Verb verb : {Verb::kWrite, Verb::kRead}) {
    for (const auto& drops : {std::map<uint32_t, int>{{10, 2}}, {{97, 1}, {98, 1}, {99, 1}}}) {
      Pair pair(kQuick, kQuick);
      EXPECT_LT(transfer(pair, verb, drops), 250us);
      EXPECT_EQ(pair.a.nic.counters().timeouts, 0U);
    }
  }
}

TEST(Recovery, AnyNumberOfLostResendsAreRepairedTogether) {
  for (const Verb verb : {Verb::kWrite, Verb::kRead}) {
    std::map<uint32_t, int> drops;
    for (uint32_t psn = 1; psn < 80; psn += 2) drops[psn] = 2;
    Pair pair;
    EXPECT_LT(transfer(pair, verb, drops),
              170us);  // 40 without loss, two repairs, and the wait for one probe.
    EXPECT_LE(pair.a.nic.counters().packets_resent, 82U);
  }
}

TEST(Recovery, ATrimmedPacketIsResentAtOnceAndAlone) {
  for (const NicConfig& config : {NicConfig{}, kGoBackN}) {
    for (const Verb verb : {Verb::kWrite, Verb::kRead}) {
      Pair pair(config, config);
      pair.connect();
      int trims = 3;
      pair.network.filter = [&](wire::Packet& packet) {
        if (packet.length == 1000 && packet.psn.value() == 99) packet.trimmed = trims-- > 0;
        return true;
      };
      const Time start = pair.network.now();
      pair.post(verb, 100'000);
      EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
      EXPECT_LT(pair.network.now() - start, 42us + 3 * 21us);
      EXPECT_EQ(pair.a.nic.counters().packets_resent, 3U);
    }
  }
}

TEST(Recovery, IrnResendsAHoleOnceAndThenWaitsForItsTimer) {
  constexpr NicConfig kIrn{.recovery = {.mode = Recovery::kIrn}};
  Pair once(kIrn, kIrn);
  EXPECT_LT(transfer(once, Verb::kWrite, {{10, 1}, {20, 1}}), 60us);
  EXPECT_EQ(once.a.nic.counters().packets_resent, 2U);
  Pair twice(kIrn, kIrn);
  EXPECT_NEAR(transfer(twice, Verb::kWrite, {{10, 2}}) / 1us, 320 + 2 * 21, 5);
  Pair tail(kIrn, kIrn);
  EXPECT_NEAR(transfer(tail, Verb::kWrite, {{99, 1}}) / 1us, 100 + 40 + 21, 5);
}

TEST(Recovery, ThePapersVariantWaitsForTheTimeOutThen) {
  Pair pair(kPaper, kPaper);
  EXPECT_GT(transfer(pair, Verb::kWrite, {{10, 2}}), 67ms);
}

TEST(Recovery, ThePapersVariantReportsCongestionBehindAGap) {
  Pair pair(kPaper, kPaper);
  pair.connect();
  int drops = 1;
  int notifications = 0;
  pair.network.filter = [&](wire::Packet& packet) {
    notifications += packet.opcode == wire::Opcode::kCongestionNotification;
    if (packet.length != 1000) return true;
    packet.congestion_experienced = packet.psn.value() == 20;
    return packet.psn.value() != 10 || drops-- <= 0;
  };
  pair.post(Verb::kWrite, 100'000);
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  EXPECT_EQ(notifications, 1);
}

TEST(Recovery, MildReorderingCausesFewResends) {
  Pair pair(kQuick, kQuick);
  pair.connect();
  pair.network.faults = {.reorder = 0.05, .reorder_delay = 2us};
  for (int i = 0; i < 50; ++i) pair.post(Verb::kWrite, Pair::kBytes);
  for (int i = 0; i < 50; ++i) ASSERT_EQ(pair.status(pair.a.sent), "SUCCESS");
  EXPECT_GT(pair.b.nic.counters().out_of_order_received, 1000U);
  EXPECT_LT(pair.a.nic.counters().packets_resent, 50U);  // Of 10,000, some 500 of them reordered.
}

TEST(Recovery, ALostHelloIsRepeatedOnceThereIsTraffic) {
  Pair pair;
  pair.network.faults.loss = 1;
  pair.connect();
  pair.network.faults.loss = 0;
  pair.post(Verb::kWrite, 100);
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.a.nic.counters().selective_connections + pair.b.nic.counters().selective_connections, 2U);
}

TEST(Recovery, AForeignPeerGetsOnlyStandardPackets) {
  for (const StatelessMode mode : {StatelessMode::kOff, StatelessMode::kOn}) {
    Pair pair({}, {.stateless = mode});
    int extensions = 0;
    int packets = 0;
    pair.network.filter = [&](wire::Packet& packet) {
      extensions += packet.opcode >= wire::Opcode::kSelectiveNak;
      return !wire::decode_hello(packet) && ++packets != 150;
    };
    pair.connect();
    pair.post(Verb::kWrite, 100'000);
    pair.post(Verb::kWrite, 100'000);
    EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
    EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
    EXPECT_TRUE(pair.arrived(100'000));
    EXPECT_EQ(extensions, 0);
    EXPECT_EQ(pair.a.nic.counters().timeouts, 0U);
  }
}

TEST(Recovery, ANakWithImpossibleHolesIsDroppedAndCounted) {
  Pair pair(kQuick, kQuick);
  pair.connect();
  int packets = 0;
  int forged = 0;
  pair.network.filter = [&](wire::Packet& packet) {
    if (packet.opcode == wire::Opcode::kSelectiveNak && forged < 2) {
      wire::SelectiveAck ack = wire::decode_selective_ack(packet).value();
      ack.start += 5000;
      packet.words =
          forged++ == 0 ? wire::encode_selective_ack(ack) : decltype(packet.words){~0UL, ~0UL, 1, 2};
    }
    return ++packets != 10;
  };
  pair.post(Verb::kWrite, 100'000);
  EXPECT_EQ(pair.status(pair.a.sent), "SUCCESS");
  EXPECT_TRUE(pair.arrived(100'000));
  EXPECT_EQ(pair.a.nic.counters().impossible_naks, 2U);
}

}  // namespace
}  // namespace verbena::engine
