#include "nic/link/faults.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace verbena::nic::link {
namespace {

using namespace std::chrono_literals;

struct Recorder final : Outlet {
  void begin(Time time) override {
    now = time;
    room_packets = stuck ? 0 : 5;
  }
  bool send(const wire::Packet& packet) override {
    EXPECT_GT(room_packets--, 0U);
    EXPECT_EQ(packet.payload[0], std::byte(packet.psn.value()));
    psns.push_back(packet.psn.value());
    times.push_back(now);
    return true;
  }
  void flush() override {}

  bool stuck = false;
  Time now;
  std::vector<uint32_t> psns;
  std::vector<Time> times;
};

/// A sender that fills all the room it gets with bursts, from a buffer that it reuses at once.
struct FaultyPath {
  static constexpr uint32_t kMtu = 1024;
  static constexpr uint32_t kBurst = 4;

  explicit FaultyPath(const Faults& faults) : stage(faults, counters), outlet(stage.wrap(far_end)) {}

  void send_while_there_is_room(uint32_t total) {
    std::vector<std::byte> buffer(kBurst * kMtu);
    for (outlet->begin(now); sent < total && outlet->room_packets > 0; sent += kBurst) {
      for (uint32_t i = 0; i < kBurst; ++i) buffer[i * kMtu] = std::byte(sent + i);
      outlet->send({.path = {.destination = wire::Address::from_ipv4(1)},
                    .opcode = wire::Opcode::kSendMiddle,
                    .psn = wire::Psn(sent),
                    .count = kBurst,
                    .mtu = kMtu,
                    .length = kBurst * kMtu,
                    .payload = buffer.data()});
    }
    outlet->flush();
  }

  const std::vector<uint32_t>& run(uint32_t total) {
    while (sent < total || !stage.empty()) {
      send_while_there_is_room(total);
      if (stage.empty()) continue;
      now = std::max(now, stage.next_deadline());
      stage.release(now);
    }
    return far_end.psns;
  }

  Counters counters;
  Recorder far_end;
  FaultStage stage;
  std::unique_ptr<Outlet> outlet;
  Time now{1s};
  uint32_t sent = 0;
};

TEST(Faults, LosesItsShareOfPacketsAndCountsThem) {
  FaultyPath path({.loss = 0.1});
  const auto& arrived = path.run(10000);
  EXPECT_NEAR(arrived.size(), 9000, 150);
  EXPECT_EQ(arrived.size() + path.counters.packets_lost_by_fault, 10000U);
  EXPECT_TRUE(std::ranges::is_sorted(arrived));
}

TEST(Faults, DuplicatesItsShare) {
  FaultyPath path({.duplicate = 0.1});
  const auto& arrived = path.run(10000);
  EXPECT_NEAR(arrived.size(), 11000, 150);
  EXPECT_EQ(arrived.size() - path.counters.packets_duplicated_by_fault, 10000U);
}

TEST(Faults, ReordersByAtMostThreePlacesAndLosesNothing) {
  for (const double share : {0.1, 1.0}) {
    FaultyPath path({.reorder = share});
    std::vector<uint32_t> arrived = path.run(2000);
    ASSERT_EQ(arrived.size(), 2000U);
    EXPECT_FALSE(std::ranges::is_sorted(arrived));
    for (uint32_t place = 0; place < arrived.size(); ++place) ASSERT_LE(place, arrived[place] + 3);
    std::ranges::sort(arrived);
    EXPECT_EQ(std::ranges::adjacent_find(arrived), arrived.end());
  }
}

TEST(Faults, TheSeedPicksThePackets) {
  const auto survivors = [](uint64_t seed) {
    return std::vector(FaultyPath({.loss = 0.3, .seed = seed}).run(200));
  };
  EXPECT_EQ(survivors(7), survivors(7));
  EXPECT_NE(survivors(7), survivors(8));
}

TEST(Faults, DelaysByExactlyWhatWasAsked) {
  FaultyPath path({.delay = 500us});
  path.run(4);
  EXPECT_EQ(path.far_end.times, std::vector(4, Time(1s + 500us)));
}

TEST(Faults, PacesAtTheRateWithFramingAndHoldsTheSenderBack) {
  FaultyPath path({.rate = mbps(100)});
  path.send_while_there_is_room(1000);
  EXPECT_LT(path.sent, 20U);
  ASSERT_EQ(path.run(1000).size(), 1000U);
  constexpr int kFrameBits = 8 * (38 + 20 + 8 + 12 + FaultyPath::kMtu + 4);
  EXPECT_EQ(path.far_end.times.back(), Time(1s + 1000 * kFrameBits * 10ns));
}

TEST(Faults, WakesASenderWhoseWireIsFullOfLostPackets) {
  FaultyPath path({.loss = 1, .rate = mbps(100)});
  do {
    path.send_while_there_is_room(1000);
  } while (path.stage.empty() && path.sent < 1000);
  EXPECT_LT(path.sent, 1000U);
}

TEST(Faults, KeepsWhatAFullOutletCannotTake) {
  FaultyPath path({.delay = 1us});
  path.far_end.stuck = true;
  path.send_while_there_is_room(8);
  path.stage.release(path.now += 1ms);
  EXPECT_GT(path.stage.next_deadline(), path.now);
  path.far_end.stuck = false;
  EXPECT_EQ(path.run(8).size(), 8U);
}

}  // namespace
}  // namespace verbena::nic::link
