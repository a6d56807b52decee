#include <gtest/gtest.h>

#include "core/wire/stateless.hpp"
#include "exercise.hpp"
#include "support/seeds.hpp"

namespace verbena::engine {
namespace {

bool replaying() { return std::getenv("VERBENA_FIRST_SEED") != nullptr; }

/// Runs the seeds, and gives the sum of both engines' counters.
Counters run_seeds(const ExerciseSetup& setup, uint64_t seeds = 200) {
  Counters total;
  support::for_each_seed(seeds, [&](uint64_t seed) {
    const ExerciseResult result = exercise(seed, setup);
    EXPECT_EQ(result.violation, "");
    for (const CounterField& field : counter_fields()) {
      total.*field.value += result.counters[0].*field.value + result.counters[1].*field.value;
    }
  });
  EXPECT_EQ(total.malformed_packets + total.impossible_naks + total.wrong_tokens, 0U);
  return total;
}

TEST(Seeded, GoBackN) {
  const Counters total = run_seeds({.recovery = Recovery::kGoBackN});
  EXPECT_EQ(total.selective_naks_sent, 0U);
  EXPECT_TRUE(replaying() || (total.timeouts > 0 && total.naks_sent > 0 && total.rnr_naks_sent > 0));
}

TEST(Seeded, Selective) {
  const Counters total = run_seeds({.recovery = Recovery::kSelective});
  EXPECT_TRUE(replaying() || (total.selective_naks_sent > 0 && total.pool_exhausted > 0));
}

TEST(Seeded, MeloAsPublished) {
  const Counters total = run_seeds({.recovery = Recovery::kMeloPaper});
  EXPECT_TRUE(replaying() || (total.selective_naks_sent > 0 && total.pool_exhausted > 0));
}

TEST(Seeded, Irn) {
  const Counters total = run_seeds({.recovery = Recovery::kIrn});
  EXPECT_TRUE(replaying() || (total.selective_naks_sent > 0 && total.probes_sent > 0));
}

TEST(Seeded, EachCongestionControl) {
  for (const congestion::Algorithm& algorithm : congestion::algorithms()) {
    const std::string name(algorithm.name);
    SCOPED_TRACE(name);
    uint64_t notifications = run_seeds({.recovery = Recovery::kSelective, .control = name}, 20).cnps_received;
    notifications += run_seeds({.recovery = Recovery::kGoBackN, .control = name}, 10).cnps_received;
    run_seeds({.control = name, .stateless = true}, 10);
    EXPECT_TRUE(replaying() || notifications > 0);
  }
}

TEST(Seeded, Stateless) {
  const Counters total = run_seeds({.stateless = true});
  EXPECT_TRUE(replaying() || (total.stateless_packets > 0 && total.stateless_retries > 0));
}

testing::AssertionResult is_caught(const ExerciseSetup& setup, std::string_view complaint) {
  std::string last;
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    last = exercise(seed, setup).violation;
    if (last.find(complaint) != std::string::npos) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the last run gave: " << last;
}

TEST(PlantedBug, AWrongByteIsCaught) {
  const std::vector<std::byte> junk(4096, std::byte{7});
  const auto bug = [&](wire::Packet& packet) {
    if (packet.opcode == wire::Opcode::kSendMiddle) packet.payload = junk.data();
    return true;
  };
  EXPECT_TRUE(is_caught({.bug = bug}, "a receive has wrong bytes"));
}

TEST(PlantedBug, AnAtomicThatRunsTwiceIsCaught) {
  const auto bug = [](wire::Packet& packet) {
    if (packet.opcode == wire::Opcode::kFetchAdd) packet.words[0] *= 2;
    return true;
  };
  EXPECT_TRUE(is_caught({.bug = bug}, "fetched wrong bytes"));
}

TEST(PlantedBug, AnEarlyAcknowledgementIsCaught) {
  const auto bug = [](wire::Packet& packet) {
    if (packet.opcode == wire::Opcode::kAcknowledge && wire::is_rnr_nak(packet.syndrome)) {
      packet.syndrome = wire::Syndrome::kAck;
    }
    return true;
  };
  EXPECT_TRUE(is_caught({.bug = bug}, "completed before it arrived"));
}

TEST(PlantedBug, AStallIsCaught) {
  const auto bug = [](wire::Packet& packet) {
    if (packet.opcode == wire::Opcode::kSendOnly) packet.opcode = wire::Opcode::kCongestionNotification;
    return true;
  };
  EXPECT_TRUE(is_caught({.bug = bug}, "RETRY_EXC_ERR"));
}

TEST(PlantedBug, AStatelessServerThatIgnoresOrderIsCaught) {
  using namespace wire::stateless;
  int puts = 0;
  const auto bug = [&](wire::Packet& packet) {
    if (packet.opcode != kPut) return true;
    DataHeader header = decode_data_header(packet);
    header.head = true;
    encode(header, packet);
    return ++puts % 11 != 0;
  };
  EXPECT_TRUE(is_caught({.stateless = true, .bug = bug}, "show before"));
}

}  // namespace
}  // namespace verbena::engine
