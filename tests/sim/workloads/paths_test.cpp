// Seeds, best paths, loads, rails, and faults that routes or switches notice late.

#include <set>

#include "scenarios.hpp"
#include "sim/model/generators.hpp"
#include "support/seeds.hpp"

namespace verbena::sim {
namespace {

/// Hosts 0 to 7, leaves 8 and 9, spines 10 to 13. Flows go from the first leaf to the second, one at a time.
Scenario lone_flows_across_spines(uint64_t bytes) {
  FlowList list;
  for (NodeId index = 0; index < 32; ++index)
    list.flows.push_back({index % 4, 4 + index / 8, bytes, index * 2ms});
  return with(scenario_of(leaf_spine(2, 4, 4, {}, {})), list);
}

Link& link_between(Scenario& scenario, NodeId a, NodeId b) {
  return *std::ranges::find_if(scenario.topology.links,
                               [&](const Link& one) { return one.a == a && one.b == b; });
}

TEST(Seed, ChoosesThePaths) {
  Scenario scenario = lone_flows_across_spines(1);
  std::set<std::vector<uint64_t>> spreads;
  for (scenario.seed = 0; scenario.seed < 6; ++scenario.seed) {
    const Results results = run_to_the_end(scenario);
    std::vector<uint64_t> spread;
    for (NodeId spine = 10; spine < 14; ++spine)
      spread.push_back(port_toward(results, 8, spine).packets_sent);
    spreads.insert(spread);
  }
  EXPECT_EQ(spreads.size(), 6);
}

TEST(Standalone, IsThatOfTheBestPath) {
  Scenario scenario = lone_flows_across_spines(100'000);
  const Duration sound = run_to_the_end(scenario).flows[0].standalone_time;
  link_between(scenario, 8, 10).properties.rate = gbps(10);
  link_between(scenario, 9, 11).properties.delay = 50us;
  size_t slowed = 0;
  for (const FlowResult& flow : run_to_the_end(scenario).flows) {
    EXPECT_EQ(flow.standalone_time, sound);
    slowed += flow.completion_time > 4 * sound ? 1 : 0;
  }
  EXPECT_GT(slowed, 4);
}

TEST(Standalone, TheBestPathDependsOnTheSize) {
  const auto standalone = [](uint64_t bytes, std::initializer_list<LinkProperties> spines) {
    Scenario scenario = scenario_of(leaf_spine(2, spines.size(), 1, {}, {}));
    NodeId spine = 4;
    for (const LinkProperties& properties : spines)
      link_between(scenario, 2, spine++).properties = properties;
    return run_to_the_end(with(scenario, FlowList{{{0, 1, bytes}}})).flows[0].standalone_time;
  };
  const LinkProperties near{gbps(10), 1us};
  const LinkProperties far{gbps(100), 20us};
  EXPECT_EQ(standalone(1000, {near, far}), standalone(1000, {near}));
  EXPECT_LT(standalone(kMegabyte, {near, far}), standalone(kMegabyte, {far}));  // Its ACK comes the near way.
  EXPECT_GT(standalone(kMegabyte, {near, far}), standalone(kMegabyte, {far}) - 20us);
}

TEST(Standalone, TakesNoNoticeOfFailures) {
  Scenario scenario = lone_flows_across_spines(100'000);
  for (const NodeId spine : {11, 12, 13}) link_between(scenario, 8, spine).properties.rate = gbps(10);
  const Duration sound = run_to_the_end(scenario).flows[0].standalone_time;
  scenario.failures = {{8, 10, 0s}};
  for (const FlowResult& flow : run_to_the_end(scenario).flows) EXPECT_EQ(flow.standalone_time, sound);
}

TEST(Ecn, APacketThatTwoSwitchesMarkCountsOnce) {
  Scenario scenario = with(scenario_of(leaf_spine(2, 1, 1, {}, {})), FlowList{{{0, 1, kMegabyte}}});
  link_between(scenario, 2, 4).properties.rate = gbps(50);
  link_between(scenario, 3, 4).properties.rate = gbps(25);
  scenario.switches.ecn_thresholds = {0, 0, 1};
  const Results results = run_to_the_end(scenario);
  EXPECT_NEAR(results.packets.marked, 1000, 3);
}

/// Hosts 0 to 15, the servers' switches 16 to 19, leaves 20 to 27, spines 28 and 29.
Scenario small_rail() { return scenario_of(rail({4, 4, 2, 2}, {gbps(800), 100ns}, {}, {})); }

TEST(Rail, HasAWayForEachKindOfPair) {
  EXPECT_EQ(small_rail().topology.nodes.size(), 30);
  EXPECT_EQ(small_rail().topology.links.size(), 16 + 16 + 16);
  const auto time_to = [](NodeId host, uint64_t bytes) {
    return run_to_the_end(with(small_rail(), FlowList{{{0, host, bytes}}})).flows[0].completion_time;
  };
  EXPECT_NEAR(microseconds(time_to(1, kMegabyte)), 0.4 + 1000 * kWireBytes * 10e-6, 0.1);
  EXPECT_EQ(time_to(4, 1) / 2us, 2);  // The same rail and leaf.
  EXPECT_EQ(time_to(5, 1) / 2us, 4);
  EXPECT_EQ(time_to(8, 1) / 2us, 4);
}

TEST(Rail, HostsOfAServerKeepToItsSwitchWhereTheyShareALeaf) {
  Scenario scenario = scenario_of(leaf_spine(2, 1, 2, {}, {}));
  scenario.topology.nodes.push_back(NodeKind::kSwitch);
  for (const NodeId host : {0, 1}) scenario.topology.links.push_back({host, 7, {gbps(800)}});
  const Results results = run_to_the_end(with(scenario, FlowList{std::vector<Flow>(20, {0, 1, 1})}));
  EXPECT_EQ(port_toward(results, 0, 7).packets_sent, 20);
}

TEST(Load, IsAShareOfTheLinksThatTheTrafficCanUse) {
  const auto offered_gbps = [](const Topology& topology, std::vector<NodeId> destinations) {
    const Poisson traffic{
        .sources = {0}, .destinations = std::move(destinations), .sizes = {{1000, 1}}, .load = 1};
    return flows_per_second(topology, traffic) * 8000 / 1e9;
  };
  Topology topology = small_rail().topology;
  EXPECT_DOUBLE_EQ(offered_gbps(topology, {}), 100);
  EXPECT_DOUBLE_EQ(offered_gbps(topology, {4, 9}), 100);
  EXPECT_DOUBLE_EQ(offered_gbps(topology, {1, 2, 3}), 800);
  topology.links.push_back({0, 25});
  EXPECT_DOUBLE_EQ(offered_gbps(topology, {}), 200);
  EXPECT_DOUBLE_EQ(offered_gbps(topology, {4}), 100);
}

TEST(Failure, RoutesSendIntoADeadLinkUntilTheyNotice) {
  Scenario scenario = lone_flows_across_spines(1);
  scenario.transport.timeout = 200us;
  scenario.transport.retry_count = 1;
  scenario.failures = {{8, 10, 0s}};
  EXPECT_EQ(run_to_the_end(scenario).packets.lost_to_failures, 0);
  scenario.routing.failure_delay = 31ms;
  const Results results = run(scenario);
  EXPECT_GT(count_of(results, Outcome::kRetriesExceeded), 2);
  for (const FlowResult& flow : results.flows) {
    EXPECT_TRUE(flow.outcome == Outcome::kFinished || flow.flow.start < 31ms);
  }
}

TEST(Failure, AHostLeavesAPortWhosePathHasFailed) {
  // Two planes, each a row of three switches from host 0 to host 1. Host 0 also has a link that leads
  // nowhere.
  for (const auto& [a, b] : {std::pair(0U, 2U), {2, 3}, {3, 4}, {4, 1}}) {
    Scenario scenario = with(star_of(2), FlowList{std::vector<Flow>(8, {0, 1, 500'000})});
    scenario.topology.nodes.resize(9, NodeKind::kSwitch);
    scenario.topology.links = {{0, 2}, {0, 8}, {2, 3}, {3, 4}, {4, 1}, {0, 5}, {5, 6}, {6, 7}, {7, 1}};
    scenario.verify_payload = true;
    scenario.transport.timeout = 100us;
    scenario.failures = {{a, b, 20us}};
    const Results results = run_to_the_end(scenario);
    EXPECT_GT(results.packets.lost_to_failures, 0);
    EXPECT_LE(port_toward(results, 0, 2).bytes_sent, 20'100 * 100 / 8);
    EXPECT_LT(results.end_time, 600us);
  }
}

/// Host 3 pauses its leaf. The flow to it fills the path that the flow to host 2 shares.
Scenario pause_storm() {
  Scenario scenario = scenario_of(leaf_spine(2, 1, 2, {}, {}));
  scenario.switches.buffer_bytes = kMegabyte;
  scenario.transport.timeout = 1ms;
  scenario.pause_storms = {{3, 10us}};
  return with(scenario, FlowList{{{0, 3, 2 * kMegabyte}, {1, 2, 2 * kMegabyte}}});
}

TEST(PauseStorm, SpreadsToInnocentFlowsUntilItEnds) {
  Scenario scenario = pause_storm();
  const Results endless = run(scenario);
  EXPECT_EQ(count_of(endless, Outcome::kPauseStorm), 2);
  EXPECT_FALSE(endless.deadlock);

  scenario.pause_storms[0].end_time = 500us;
  const Results ended = run_to_the_end(scenario);
  EXPECT_GT(ended.flows[1].completion_time, 500us);
  EXPECT_NEAR(microseconds(port_toward(ended, 5, 3).paused_time), 490, 1);
  EXPECT_EQ(ended.packets.lost_to_failures, 0);
}

TEST(PauseStorm, AWatchdogFreesTheOthers) {
  Scenario scenario = pause_storm();
  scenario.switches.watchdog = 200us;
  const Results results = run(scenario);
  EXPECT_EQ(results.flows[0].outcome, Outcome::kPauseStorm);
  EXPECT_EQ(results.flows[1].outcome, Outcome::kFinished);
  EXPECT_GT(results.flows[1].completion_time, 200us);
  EXPECT_EQ(results.flows[1].packets_resent, 0);

  scenario.pause_storms[0].end_time = 500us;
  EXPECT_GT(run_to_the_end(scenario).flows[0].packets_resent, 0);
}

TEST(PauseStorm, AWatchdogLeavesShortPausesAlone) {
  Scenario scenario = with(star_of(9), Incast{.bytes = kMegabyte});
  scenario.topology = leaf_spine(3, 1, 3, {}, {}).value();
  scenario.switches = {.buffer_bytes = kMegabyte, .watchdog = 100us};
  const Results results = run_to_the_end(scenario);
  EXPECT_GT(port_toward(results, 12, 9).paused_time, 100us);
  EXPECT_EQ(results.packets.lost_to_failures, 0);
}

}  // namespace
}  // namespace verbena::sim
