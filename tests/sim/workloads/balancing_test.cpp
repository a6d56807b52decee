// The policies of load balancing, and trimming.

#include "sim/fabric/balancing.hpp"
#include "scenarios.hpp"
#include "support/seeds.hpp"

namespace verbena::sim {
namespace {

Scenario uet_on(const Result<Topology>& topology, const std::string& balance) {
  Scenario scenario = uet_scenario();
  scenario.topology = topology.value();
  scenario.routing.balance = balance;
  return scenario;
}

Duration last_end(const Results& results) {
  return std::ranges::max(results.flows, {}, &FlowResult::completion_time).completion_time;
}

TEST(Balancing, SprayUsesEachEntropyOnceInARound) {
  const RoutingSettings settings{.entropies = 12};
  const auto spray = find_balancing("spray")->at_host(settings, Random(1));
  std::vector<int> uses(12);
  for (int packet = 0; packet < 36; ++packet) ++uses.at(spray->next({}));
  EXPECT_EQ(uses, std::vector(12, 3));
}

TEST(Balancing, RepsRecyclesWhatWorkedAndFreezesAfterALoss) {
  const RoutingSettings settings{.entropies = 1000, .freeze = 1ms};
  const auto reps = find_balancing("reps")->at_host(settings, Random(1));
  reps->handle_answer(1001, false, {});
  reps->handle_answer(1002, true, {});
  reps->handle_answer(1003, false, {});
  EXPECT_EQ(reps->next({}), 1001);
  EXPECT_EQ(reps->next({}), 1003);
  EXPECT_LT(reps->next({}), 1000);
  reps->handle_timeout({});
  for (const uint16_t entropy : {1001, 1003, 1001}) EXPECT_EQ(reps->next(Time(999us)), entropy);
  EXPECT_LT(reps->next(Time(1ms)), 1000);
}

TEST(Balancing, AFlowletKeepsItsWayUntilAGap) {
  const RoutingSettings settings{.flowlet_gap = 10us};
  const auto flowlets = find_balancing("flowlet")->in_switch(settings, Random(1));
  const std::vector<Hop> hops{{0}, {1}, {2}, {3}};
  auto changes = [&, now = Picoseconds{0}](Duration spacing) mutable {
    int count = 0;
    Hop last = flowlets->choose(hops, {}, {}, now);
    for (int packet = 0; packet < 400; ++packet) {
      const Hop hop = flowlets->choose(hops, {}, {}, now += to_picoseconds(spacing));
      count += hop != std::exchange(last, hop) ? 1 : 0;
    }
    return count;
  };
  EXPECT_EQ(changes(9us), 0);
  EXPECT_NEAR(changes(10us), 300, 40);
}

TEST(Balancing, SpreadFlowsUseAllPathsAndBeatEcmp) {
  const auto time_with = [](const std::string& balance) {
    return last_end(
        run_to_the_end(with(uet_on(fat_tree(4, 2, {}, {}), balance), Permutation{{.bytes = 2 * kMegabyte}})));
  };
  const Duration on_one_path = time_with("ecmp");
  for (const char* balance : {"spray", "reps", "adaptive"})
    EXPECT_LT(time_with(balance), on_one_path * 3 / 4) << balance;
}

TEST(Balancing, AFlowOnSeveralSlowPathsIsNoFasterThanItsStandaloneTime) {
  const Scenario scenario = uet_on(leaf_spine(2, 4, 1, {}, {gbps(25)}), "adaptive");
  const FlowResult flow = run_to_the_end(with(scenario, FlowList{{{0, 1, 4 * kMegabyte}}})).flows[0];
  EXPECT_LT(microseconds(flow.completion_time), 1.1 * microseconds(flow.standalone_time));
  EXPECT_LT(flow.completion_time, 400us);
}

TEST(Balancing, SeededReorderingCausesFewResendsAndDeliversEveryByte) {
  uint64_t sent = 0;
  uint64_t resent = 0;
  uint64_t early = 0;
  support::for_each_seed(16, [&](uint64_t seed) {
    Random random(seed);
    Scenario scenario = scenario_of(fat_tree(4, 2, {}, {}), any_control(random));
    for (Link& link : scenario.topology.links) link.properties.delay = Duration(200 + random.below(3000));
    scenario.seed = seed;
    scenario.verify_payload = true;
    scenario.routing.balance = std::array{"spray", "reps", "adaptive", "flowlet"}[seed % 4];
    scenario.routing.flowlet_gap = 200ns;
    scenario.hosts.nic.recovery.mode = engine::Recovery::kSelective;
    scenario.traffic.emplace_back(Poisson{.sizes = {{1, 0}, {400'000, 1}}, .load = 0.8, .count = 40});
    const Results results = run_to_the_end(scenario);
    EXPECT_EQ(results.packets.dropped_buffer_full, 0);
    for (const FlowResult& flow : results.flows) sent += wire::packets_for(flow.flow.bytes, 1000);
    resent += results.engine.packets_resent;
    early += results.engine.out_of_order_received;
  });
  EXPECT_GT(early, sent / 4);
  EXPECT_LT(resent, sent / 1000);
}

TEST(Balancing, RepsLeavesAFailedLinkBeforeTheRoutesDo) {
  const auto lost_with = [](const std::string& balance) {
    Scenario scenario = with(uet_on(leaf_spine(2, 4, 1, {}, {}), balance), FlowList{{{0, 1, 8 * kMegabyte}}});
    scenario.failures = {{2, 4, 20us}};
    scenario.routing.failure_delay = 1s;
    return run_to_the_end(scenario).packets.lost_to_failures;
  };
  EXPECT_LT(4 * lost_with("reps"), lost_with("spray"));
}

TEST(Trimming, AFullQueueLosesNothingAndCausesOneResendForEachHeader) {
  Scenario scenario = with(uet_on(star(17, {}), "ecmp"), Incast{.bytes = 200'000});
  scenario.verify_payload = true;
  const Results results = run_to_the_end(scenario);
  EXPECT_GT(results.packets.trimmed, 100);
  EXPECT_EQ(results.engine.packets_resent, results.packets.trimmed);
  EXPECT_EQ(results.packets.dropped_buffer_full, 0);
  EXPECT_EQ(results.engine.timeouts, 0);
  // One bandwidth-delay product of data, and the headers.
  EXPECT_LT(port_toward(results, 17, 0).peak_queue_bytes, 70'000);
  EXPECT_LT(microseconds(last_end(results)), 1.2 * 16 * 200'000 * 80e-6);
}

TEST(Trimming, ThePacketIsResentWithinARoundTrip) {
  // Three packets arrive together: one leaves, one waits and one is trimmed.
  Scenario scenario = with(uet_on(star(4, {}), "ecmp"), Incast{.bytes = 4000});
  scenario.switches.queue_bytes = 5000;
  const Results results = run_to_the_end(scenario);
  EXPECT_EQ(results.packets.trimmed, 1);
  EXPECT_LE(last_end(results), 2 * results.flows[0].standalone_time + 50ns);
}

}  // namespace
}  // namespace verbena::sim
