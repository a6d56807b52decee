#include "scenarios.hpp"
#include "sim/workloads/channels/channel_load.hpp"

namespace verbena::sim {
namespace {

/// 64 sets of 4 ways, so that every page covers every set once.
constexpr MemorySettings kOnePagePerWay{.cache_bytes = 4 * 4096, .ways = 4, .ddio_ways = 2};

TEST(MemorySystem, WritesBeyondTheDdioWaysEvictTheOldest) {
  MemorySystem memory(kOnePagePerWay, 1);
  memory.write(0, 3 * 4096, {});
  EXPECT_EQ(memory.read(4096, 2 * 4096, Time(1ms)), 128 * 26ns / 10);
  EXPECT_EQ(memory.misses(), 0);
  EXPECT_EQ(memory.read(0, 4096, Time(2ms)), 64 * 90ns / 10);
  EXPECT_EQ(memory.misses(), 64);
}

TEST(MemorySystem, AWriteUpdatesALineThatACoreHasRead) {
  MemorySystem memory(kOnePagePerWay, 1);
  memory.write(4096, 2 * 4096, {});
  memory.read(0, 4096, {});
  memory.write(0, 8 * 4096, {});
  memory.read(0, 4096, {});
  EXPECT_EQ(memory.misses(), 64);
}

TEST(MemorySystem, MissesWaitForWriteBacks) {
  MemorySettings settings = kOnePagePerWay;
  settings.memory_bandwidth = gbps(8);
  MemorySystem memory(settings, 1);
  memory.write(0, 3 * 4096, {});
  EXPECT_EQ(memory.read(0, 4096, {}), 2 * 4096ns);
}

Results run_load(const ChannelLoad& load, uint32_t hosts = 2) {
  return run(with(star_of(hosts), make_traffic(load)));
}

TEST(SimulatedChannels, FillTheLinkFairlyOverOneQueuePair) {
  const Results results =
      run_load({.mixes = {{2, 4096, 32}, {2, 100'000, 4, {.weight = 3}}}, .warm_up = 100us});
  EXPECT_EQ(results.metric("queue_pairs"), 1);
  EXPECT_GT(results.metric("goodput_gbps"), 88);
  EXPECT_NEAR(results.metric("mix2_goodput_gbps").value() / results.metric("mix1_goodput_gbps").value(), 3,
              0.2);
}

TEST(SimulatedChannels, PlainVerbsFollowTheArbitration) {
  const auto small_time = [](engine::Arbitration arbitration) {
    Scenario scenario = star_of(2);
    scenario.hosts.nic.arbitration = arbitration;
    const ChannelLoad load{
        .mixes = {{1, 1000}, {4, 100'000, 2}}, .carriage = Carriage::kQueuePairs, .warm_up = 0us};
    return run(with(scenario, make_traffic(load))).metric("mix1_latency_p50_us").value();
  };
  EXPECT_GT(small_time(engine::Arbitration::kEachMessage), 4 * small_time(engine::Arbitration::kEachBurst));
}

TEST(SimulatedChannels, EachControlCutsTheMissesOfAnOverloadedServer) {
  ChannelLoad load{.mixes = {{8, 4096, 128}},
                   .receive_buffers = 32,
                   .handler = HandlerSettings{.cores = 1, .memory = {.cache_bytes = 1 << 20}},
                   .warm_up = 3ms};
  const Results uncontrolled = run_load(load, 3);
  EXPECT_GT(uncontrolled.metric("miss_rate"), 0.9);
  for (const Carriage carriage : {Carriage::kCredits, Carriage::kReactive, Carriage::kSharedRing}) {
    load.carriage = carriage;
    const Results results = run_load(load, 3);
    EXPECT_LT(results.metric("miss_rate"), 0.1);
    EXPECT_GT(results.metric("goodput_gbps"), 1.3 * uncontrolled.metric("goodput_gbps").value());
    EXPECT_LE(results.metric("peak_unhandled_bytes"), carriage == Carriage::kCredits ? 256 << 10 : 1 << 20);
  }
}

TEST(Measurement, WarnsIfTheRunStopsDuringTheWarmUp) {
  for (const Traffic& traffic :
       {make_traffic({.mixes = {{}}, .warm_up = 50us}), Traffic(ClosedLoop{.warm_up = 50us})}) {
    Scenario scenario = with(star_of(2), traffic);
    scenario.stop_time = 40us;
    EXPECT_TRUE(warns(run(scenario), "at 50us, so nothing was measured"));
    scenario.stop_time = 60us;
    EXPECT_TRUE(run(scenario).warnings.empty());
  }
}

TEST(SimulatedChannels, SayWhyAConnectionFailed) {
  Scenario scenario = with(scenario_of(star(2, {.loss = 1})), make_traffic({.mixes = {{}}}));
  scenario.transport.timeout = 10us;
  EXPECT_EQ(simulate(scenario).error().message, "a channel's connection ran out of retries");
}

TEST(SimulatedChannels, RefuseALoadThatMakesNoSense) {
  const auto results = simulate(with(star_of(2), make_traffic({.mixes = {{.depth = 0}}})));
  ASSERT_FALSE(results);
  EXPECT_NE(results.error().message.find("depth"), std::string::npos);
}

}  // namespace
}  // namespace verbena::sim
