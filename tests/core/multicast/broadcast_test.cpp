#include "sim/workloads/multicast/broadcast.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/base/random.hpp"
#include "sim/workloads/simulate.hpp"
#include "support/seeds.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;
using enum BroadcastMethod;

// Sixteen hosts, and five switches between the farthest two.
Scenario small_fat_tree(double loss = 0) {
  Scenario scenario{.topology = fat_tree(4, 2, {.loss = loss}, {.loss = loss}).value(),
                    .verify_payload = true};
  scenario.transport.timeout = 200us;
  return scenario;
}

Results broadcast_in(Scenario scenario, BroadcastMethod method, uint64_t bytes,
                     std::vector<NodeId> hosts = {}) {
  scenario.traffic.emplace_back(broadcast_traffic({{.hosts = std::move(hosts), .bytes = bytes}, method}));
  return simulate(scenario).value();
}

TEST(Broadcast, EachMethodTakesWhatItsLinksAllow) {
  constexpr uint64_t kBytes = 2'000'000;
  const auto time = [](const Results& results) { return results.metric("broadcast_time_us").value(); };
  const double one = time(broadcast_in(small_fat_tree(), kUnicast, kBytes, {0, 15}));
  const double on_wire = kBytes * 1.078 * 8 / 100e3;
  EXPECT_NEAR(time(broadcast_in(small_fat_tree(), kMulticast, kBytes)), one, 1);
  EXPECT_NEAR(time(broadcast_in(small_fat_tree(), kUnicast, kBytes)), 15 * on_wire, 20);
  // One switch, so that no two WRITEs meet on a link.
  const Scenario flat{.topology = star(16, {}).value(), .verify_payload = true};
  EXPECT_NEAR(time(broadcast_in(flat, kBinomial, kBytes)), 4 * on_wire, 20);
  EXPECT_NEAR(time(broadcast_in(flat, kChain, kBytes)), 1.12 * on_wire + 15 * 2.5,
              10);  // A relay sends ACKs too.
}

TEST(Broadcast, MulticastCrossesEachLinkOfOneTreeOnce) {
  const Results results = broadcast_in(small_fat_tree(), kMulticast, 100'000);
  const auto links = std::ranges::count(results.ports, 100, &PortResult::packets_sent);
  // Sixteen hosts, eight edge and four aggregation switches, and one core, with data one way and ACKs the
  // other.
  EXPECT_EQ(links, 2 * (16 + 8 + 4));
  EXPECT_EQ(results.packets.sent, links * 100);
}

TEST(Broadcast, MulticastSlowsToItsSlowestMember) {
  for (const char* algorithm : {"dcqcn", "dctcp", "hpcc"}) {
    Scenario scenario{.topology = leaf_spine(2, 1, 3, {}, {}).value()};
    scenario.transport.congestion.algorithm = algorithm;
    scenario.topology.links[5].properties.rate = gbps(25);
    const Results results = broadcast_in(scenario, kMulticast, 20'000'000);
    const auto peak = std::ranges::max(results.ports, {}, &PortResult::peak_queue_bytes).peak_queue_bytes;
    EXPECT_LT(peak, 3'000'000) << algorithm;
    const double alone =
        broadcast_in(scenario, kUnicast, 20'000'000, {0, 5}).metric("broadcast_time_us").value();
    EXPECT_LT(results.metric("broadcast_time_us").value(), 1.1 * alone) << algorithm;
  }
}

TEST(Broadcast, NamesWhatIsWrong) {
  Scenario scenario = small_fat_tree();
  scenario.traffic = {broadcast_traffic({{.hosts = {0, 16}, .bytes = 1}})};
  EXPECT_FALSE(simulate(scenario));
  scenario = small_fat_tree();
  scenario.failures = {{.a = 15, .b = 23, .time = 5us}};
  const Results results = broadcast_in(scenario, kMulticast, 1'000'000);
  EXPECT_FALSE(results.metric("broadcast_time_us"));
  EXPECT_EQ(results.warnings.back(), "The broadcast from host 0 did not finish: host 0 ran out of retries.");
}

TEST(BroadcastSeeded, TwoGroupsShareALossyTreeWithAnyMixOfRecovery) {
  support::for_each_seed(30, [](uint64_t seed) {
    Random random(seed);
    Scenario scenario = small_fat_tree(0.002);
    scenario.seed = seed;
    for (const NodeId host : scenario.topology.hosts()) {
      if (random.chance(0.7)) scenario.host_overrides[host].nic.recovery.mode = engine::Recovery::kSelective;
    }
    scenario.traffic = {broadcast_traffic({{.hosts = {9, 0, 3, 8, 14}, .bytes = 100'000}})};
    const Results results = broadcast_in(scenario, kMulticast, 1 + random.below(200'000));
    EXPECT_EQ(results.warnings, std::vector<std::string>());
    EXPECT_TRUE(results.metric("broadcast_time_us_2"));
  });
}

}  // namespace
}  // namespace verbena::sim
