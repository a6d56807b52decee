// Links, switches and routes, against arithmetic.

#include <numeric>
#include <set>

#include "scenarios.hpp"
#include "sim/model/workload.hpp"
#include "support/seeds.hpp"

namespace verbena::sim {
namespace {

Scenario lone_flow(Scenario scenario, uint64_t bytes, NodeId destination = 1) {
  return with(std::move(scenario), FlowList{{{0, destination, bytes}}});
}

Scenario incast(uint32_t senders, uint64_t bytes, const std::string& algorithm = "none") {
  return with(star_of(senders + 1, algorithm), Incast{.bytes = bytes});
}

TEST(Link, OnePacketTakesItsBitsAndTheDelays) {
  // Two links each way. The WRITE is 1,000 + 74 + 20 B at 80 ps each, and the ACK 64 + 20 B.
  const Results results = run_to_the_end(lone_flow(star_of(2), 1000));
  EXPECT_EQ(results.flows[0].completion_time.count(), 4000 + 2 * (1094 + 84) * 80 / 1000);
  EXPECT_EQ(results.packets.sent, 2);
}

TEST(Link, ALongFlowGoesAtThePaceOfTheSlowestLink) {
  Scenario scenario = lone_flow(star_of(2), kMegabyte);
  scenario.topology.links[1].properties.rate = gbps(25);
  const Results results = run_to_the_end(scenario);
  const double data = 1094 * 0.08 + (1000 * kWireBytes + 16) * 0.32;
  EXPECT_NEAR(results.flows[0].completion_time.count(), 4000 + data + 84 * (0.08 + 0.32), 1);
  EXPECT_EQ(port_toward(results, 2, 1).bytes_sent, 1000 * 1058 + 16);
  EXPECT_EQ(port_toward(results, 2, 0).packets_sent, 1000);
}

TEST(Link, SeededLoneFlowsTakeExactlyTheirStandaloneTime) {
  support::for_each_seed(200, [](uint64_t seed) {
    Random random(seed);
    Scenario scenario = random.chance(0.5) ? ns3_scenario() : Scenario{};
    scenario.transport.congestion.algorithm = "none";
    scenario.topology = fat_tree(2, 2, {}, {}).value();
    for (Link& link : scenario.topology.links) {
      link.properties = {gbps(10 + random.below(390)), Duration(random.below(3000))};
    }
    const auto excess = [&](uint64_t bytes) {
      const FlowResult flow = run_to_the_end(lone_flow(scenario, bytes, 1 + random.below(3))).flows[0];
      return flow.completion_time - flow.standalone_time;
    };
    EXPECT_EQ(excess(1000 * random.below(50)).count(), 0);
    // The ACK of a short last packet can catch up with the one before: 84 B at 10 Gb/s at the most.
    EXPECT_LE(excess(random.below(50'000)).count(), 68);
  });
}

TEST(Link, LosesItsShareOfPackets) {
  Scenario scenario = lone_flow(star_of(2), 5 * kMegabyte);
  scenario.topology.links[0].properties.loss = 0.01;
  scenario.transport.timeout = 50us;
  const Results results = run_to_the_end(scenario);
  for (const PortResult& port : {port_toward(results, 0, 2), port_toward(results, 2, 0)}) {
    EXPECT_NEAR(static_cast<double>(port.packets_dropped) / port.packets_sent, 0.01, 0.004);
  }
  EXPECT_GT(results.flows[0].packets_resent, 0);
}

TEST(Link, ALossWithoutATimeOutIsNamed) {
  Scenario scenario = lone_flow(star_of(2), 1000);
  scenario.topology.links[0].properties.loss = 1;
  EXPECT_EQ(run(scenario).flows[0].outcome, Outcome::kRetriesExceeded);
  scenario.transport.timeout = 0s;
  EXPECT_EQ(run(scenario).flows[0].outcome, Outcome::kStalled);
}

TEST(Switch, EqualFlowsShareALinkEqually) {
  const Results results = run_to_the_end(incast(4, kMegabyte));
  for (const FlowResult& flow : results.flows) {
    EXPECT_NEAR(microseconds(flow.completion_time), 4 + 4000 * kWireBytes * 80e-6, 0.5);
  }
  // Four arrive for each one that leaves.
  EXPECT_NEAR(port_toward(results, 5, 0).peak_queue_bytes, 3000 * 1058, 3000);
}

TEST(Switch, AStrictPriorityGoesFirstAndOthersTakeTurns) {
  const auto times = [](uint8_t first_priority) {
    const Results results = run_to_the_end(with(
        star_of(4), FlowList{{{1, 0, kMegabyte, 0s, first_priority}, {2, 0, kMegabyte}, {3, 0, kMegabyte}}}));
    return microseconds(results.flows[0].completion_time) - 4;
  };
  const double alone = 1000 * kWireBytes * 80e-6;
  EXPECT_NEAR(times(0), alone, 0.5);
  EXPECT_NEAR(times(5), 2 * alone, 0.5);
  EXPECT_NEAR(times(kDefaultPriority), 3 * alone, 0.5);
}

TEST(Switch, MarksByTheLengthOfTheQueue) {
  // The queue grows by one packet for each that leaves, to 1,000, and drains at the same pace.
  Scenario scenario = incast(2, kMegabyte);
  scenario.switches.ecn_thresholds = {600 * 1058, 600 * 1058, 1};
  EXPECT_NEAR(run(scenario).packets.marked, 2 * 400, 4);
  scenario.switches.ecn_thresholds = {0, 1000 * 1058, 0.5};
  EXPECT_NEAR(run(scenario).packets.marked, 2000 * 0.25, 60);
  scenario.switches.ecn = false;
  EXPECT_EQ(run(scenario).packets.marked, 0);
}

TEST(Switch, WithoutPfcAQueueStopsAtItsDynamicThreshold) {
  Scenario scenario = incast(4, kMegabyte);
  scenario.switches = {.buffer_bytes = 300'000, .alpha = 0.5, .reserved_bytes = 0, .pfc = false};
  scenario.transport.timeout = 100us;
  const Results results = run_to_the_end(scenario);
  // q = alpha x (buffer - q).
  EXPECT_NEAR(port_toward(results, 5, 0).peak_queue_bytes, 100'000, 1100);
  EXPECT_GT(results.packets.dropped_buffer_full, 0);
  EXPECT_EQ(results.packets.pauses, 0);
}

TEST(Switch, TheQueueMonitorCountsEachSampleOnce) {
  Scenario scenario = incast(2, kMegabyte);
  scenario.queue_monitor = {.start = 0us, .end = 200us, .sample_interval = 1us, .snapshot_interval = 100us};
  const Results results = run(scenario);
  ASSERT_EQ(results.queue_snapshots.size(), 3);
  const std::vector<uint64_t>& counts = results.queue_snapshots[2].ports[0].counts;
  EXPECT_EQ(std::accumulate(counts.begin(), counts.end(), uint64_t{0}), 201);
  EXPECT_NEAR(counts.size(), 1058, 13);
}

TEST(Pfc, KeepsTheLinkFullAndDropsNothing) {
  Scenario scenario = incast(8, kMegabyte);
  scenario.switches.buffer_bytes = kMegabyte;
  const Results results = run_to_the_end(scenario);
  EXPECT_GT(results.packets.pauses, 8);
  EXPECT_EQ(results.packets.sent, 2 * 8000);
  EXPECT_LT(port_toward(results, 9, 0).peak_queue_bytes, kMegabyte);
  EXPECT_GT(port_toward(results, 1, 9).paused_time, 500us);
  EXPECT_NEAR(microseconds(results.end_time), 4 + 8000 * kWireBytes * 80e-6, 0.5);
  EXPECT_TRUE(results.warnings.empty());
}

TEST(Pfc, TooLittleHeadroomIsNamed) {
  Scenario scenario = incast(8, kMegabyte);
  scenario.switches.buffer_bytes = kMegabyte;
  scenario.switches.headroom_bytes = 5000;
  const Results results = run(scenario);
  EXPECT_GT(results.packets.dropped_buffer_full, 0);
  EXPECT_TRUE(warns(results, "headroom is too small"));

  scenario.switches = {.buffer_bytes = 100'000};
  EXPECT_TRUE(warns(run(scenario), "Give switches a larger buffer"));
}

TEST(Pfc, SeededFabricsAreLossless) {
  support::for_each_seed(40, [](uint64_t seed) {
    Random random(seed);
    const auto link = [&] {
      return LinkProperties{gbps(10 + random.below(390)), Duration(random.below(1500))};
    };
    Scenario scenario = scenario_of(leaf_spine(2, 2, 3, link(), link()));
    scenario.seed = seed;
    scenario.transport.mtu = 200 + random.below(4000);
    scenario.switches.buffer_bytes = kMegabyte;
    for (uint8_t priority = 0; priority < 3; ++priority) {
      scenario.traffic.emplace_back(Incast{.destination = priority, .bytes = 300'000, .priority = priority});
    }
    const Results results = run_to_the_end(scenario);
    EXPECT_GT(results.packets.pauses, 0);
    EXPECT_EQ(results.packets.dropped_buffer_full, 0);
    EXPECT_FALSE(results.deadlock);
  });
}

/// Five switches in a ring. Each host sends two switches on, so each link's queue waits for the next one's.
Scenario ring_of_switches() {
  Scenario scenario = star_of(5);
  scenario.topology.nodes.resize(10, NodeKind::kSwitch);
  scenario.topology.links.clear();
  FlowList list;
  for (NodeId host = 0; host < 5; ++host) {
    scenario.topology.links.push_back({host, 5 + host});
    scenario.topology.links.push_back({5 + host, 5 + (host + 1) % 5});
    list.flows.push_back({host, (host + 2) % 5, 10 * kMegabyte});
  }
  scenario.switches.buffer_bytes = 300'000;
  return with(scenario, list);
}

TEST(Pfc, ADeadlockIsNamedWithItsCycle) {
  for (const Duration timeout : {0ms, 1ms}) {
    Scenario scenario = ring_of_switches();
    scenario.transport.timeout = timeout;
    const Results results = run(scenario);
    ASSERT_TRUE(results.deadlock);
    EXPECT_EQ(results.deadlock->switches, (std::vector<NodeId>{5, 6, 7, 8, 9}));
    EXPECT_EQ(count_of(results, Outcome::kDeadlocked), 5);
    EXPECT_TRUE(warns(results, "PFC deadlock"));
  }
}

TEST(Pfc, ALongPauseIsNoDeadlock) {
  Scenario scenario = incast(8, kMegabyte);
  scenario.topology.links[0].properties.rate = mbps(100);
  scenario.switches.buffer_bytes = kMegabyte;
  scenario.stop_time = 10ms;
  const Results results = run(scenario);
  EXPECT_EQ(results.samples.back().paused_ports, 8);
  EXPECT_FALSE(results.deadlock);
  EXPECT_EQ(count_of(results, Outcome::kStopped), 8);
}

TEST(Topology, HasTheTextbookCountsAndDistances) {
  const Scenario tree = scenario_of(fat_tree(4, 2, {}, {}));
  EXPECT_EQ(tree.topology.nodes.size(), 16 + 20);
  EXPECT_EQ(tree.topology.links.size(), 48);
  const Scenario racks = scenario_of(leaf_spine(3, 2, 4, {}, {}));
  EXPECT_EQ(racks.topology.nodes.size(), 12 + 5);
  EXPECT_EQ(racks.topology.links.size(), 12 + 6);

  const auto links_to = [](const Scenario& scenario, NodeId host) {
    return run_to_the_end(lone_flow(scenario, 1, host)).flows[0].completion_time / 2us;
  };
  EXPECT_EQ(links_to(tree, 1), 2);
  EXPECT_EQ(links_to(tree, 2), 4);
  EXPECT_EQ(links_to(tree, 15), 6);
  EXPECT_EQ(links_to(racks, 3), 2);
  EXPECT_EQ(links_to(racks, 4), 4);
}

TEST(Routes, APathMayBeLongerThanASourceRoute) {
  Scenario scenario = star_of(2, "hpcc");
  scenario.topology.nodes.resize(2 + 12, NodeKind::kSwitch);
  scenario.topology.links = {{0, 2}, {1, 13}};
  for (NodeId node = 2; node < 13; ++node) scenario.topology.links.push_back({node, node + 1});
  EXPECT_EQ(run_to_the_end(lone_flow(scenario, 1)).flows[0].completion_time / 2us, 13);
}

TEST(Routes, ASwitchMayHaveMorePortsThanASourceRouteCanName) {
  const Results results = run_to_the_end(lone_flow(star_of(4200), 10'000, 4199));
  EXPECT_EQ(results.flows[0].completion_time, results.flows[0].standalone_time);
}

TEST(Routes, EcmpSpreadsFlowsOverEveryCoreSwitch) {
  const Results results = run_to_the_end(
      with(scenario_of(fat_tree(4, 2, {}, {})), FlowList{std::vector<Flow>(2000, {0, 15, 1})}));
  for (NodeId core = 32; core < 36; ++core) {
    const NodeId aggregation = 30 + (core - 32) / 2;
    EXPECT_NEAR(port_toward(results, core, aggregation).packets_sent, 500, 70);
  }
}

TEST(Routes, AHostWithTwoLinksUsesBothAndForwardsNothing) {
  Scenario scenario = star_of(3);
  scenario.topology.nodes.push_back(NodeKind::kSwitch);
  scenario.topology.links = {{0, 3}, {0, 4}, {1, 3}, {2, 4}};
  const Results results = run(with(scenario, FlowList{{{0, 1, kMegabyte}, {0, 2, kMegabyte}, {1, 2, 1}}}));
  EXPECT_EQ(results.flows[0].completion_time, results.flows[0].standalone_time);
  EXPECT_EQ(results.flows[1].completion_time, results.flows[1].standalone_time);
  EXPECT_EQ(results.flows[2].outcome, Outcome::kNoRoute);
}

TEST(Failure, FlowsMoveToTheLinksThatAreLeft) {
  Scenario scenario = with(scenario_of(leaf_spine(2, 2, 4, {}, {})), AllToAll{{.bytes = 100'000}});
  scenario.verify_payload = true;
  scenario.transport.timeout = 200us;
  scenario.failures = {{8, 10, 20us}};
  const Results results = run_to_the_end(scenario);
  EXPECT_GT(results.packets.lost_to_failures, 0);
  EXPECT_LE(port_toward(results, 8, 10).bytes_sent, 20'000 * 100 / 8);
}

TEST(Failure, AFlowThatIsCutOffGivesUpOrWaitsForTheRepair) {
  Scenario scenario = lone_flow(star_of(2), kMegabyte);
  scenario.transport.timeout = 100us;
  scenario.failures = {{1, 2, 20us}};
  const FlowResult cut = run(scenario).flows[0];
  EXPECT_EQ(cut.outcome, Outcome::kNoRoute);
  EXPECT_NEAR(cut.bytes_delivered, 18'000 / 0.08 / kWireBytes * 1000, 2000);

  scenario.failures[0].repair_time = 300us;
  EXPECT_GT(run_to_the_end(scenario).flows[0].completion_time, 300us);
}

/// Every mechanism at once, chosen by the seed.
Scenario storm(uint64_t seed) {
  Random random(seed);
  const LinkProperties link{.loss = random.chance(0.5) ? 0.002 : 0};
  Scenario scenario = scenario_of(fat_tree(4, 1, link, link), any_control(random));
  scenario.seed = seed;
  scenario.verify_payload = true;
  scenario.switches = {.buffer_bytes = 400'000, .pfc = random.chance(0.5)};
  scenario.switches.ecn_thresholds = {10'000, 40'000, 0.2};
  scenario.hosts.nic.recovery.mode = static_cast<engine::Recovery>(random.below(3));
  scenario.hosts.nic.ack_interval = 1 + random.below(4);
  scenario.hosts.context_cache = random.below(2) * 3;
  if (random.chance(0.25)) scenario.hosts.nic.stateless = engine::StatelessMode::kOn;
  scenario.transport.timeout = 2ms;
  scenario.failures = {{8, 16, 30us, 90us}, {18, 24, 50us}};
  return with(scenario, Poisson{.sizes = {{1, 0}, {200'000, 1}}, .load = 0.7, .count = 60});
}

std::vector<uint64_t> fingerprint(const Results& results) {
  std::vector<uint64_t> numbers{results.packets.marked, results.packets.pauses};
  for (const FlowResult& flow : results.flows) numbers.push_back(flow.completion_time.count());
  for (const PortResult& port : results.ports) numbers.push_back(port.bytes_sent);
  return numbers;
}

TEST(Run, SeededStormsDeliverEveryByteAndRepeatExactly) {
  std::set<std::vector<uint64_t>> seen;
  support::for_each_seed(60, [&](uint64_t seed) {
    const std::vector<uint64_t> first = fingerprint(run_to_the_end(storm(seed)));
    EXPECT_EQ(first, fingerprint(run(storm(seed))));
    EXPECT_TRUE(seen.insert(first).second);
  });
}

/// Does nothing, but does not let any node run ahead.
struct Bystander final : Workload {
  Result<> start(Cluster& cluster) override {
    const Topology& topology = cluster.scenario().topology;
    for (NodeId node = 0; node < topology.nodes.size(); ++node) {
      if (!topology.is_host(node)) cluster.install(node, [](const wire::Packet& /*packet*/) {});
    }
    return {};
  }
  bool done() const override { return true; }
  void report(Results& /*results*/) override {}
};

TEST(Run, SeededNodesThatRunAheadChangeNoResult) {
  // Only the order of events in one nanosecond may differ, and on slow links of odd rates those are rare.
  support::for_each_seed(20, [](uint64_t seed) {
    Random random(seed);
    Scenario scenario = scenario_of(leaf_spine(2, 2, 2, {}, {}), any_control(random));
    for (Link& link : scenario.topology.links) {
      link.properties = {Rate{5'000'000 + random.below(5'000'000)}, Duration(random.below(10'000'000))};
    }
    scenario.seed = seed;
    scenario.transport.timeout = 0s;
    scenario.transport.congestion.min_rate = mbps(1);
    scenario.switches = {.buffer_bytes = 300'000, .ecn_thresholds = {{100'000'000, 100'000'000, 1}}};
    scenario.traffic.emplace_back(Poisson{.sizes = {{1, 0}, {100'000, 1}}, .load = 0.8, .count = 20});
    const Results ahead = run_to_the_end(scenario);
    const Results in_step = run(with(scenario, CustomTraffic{[] { return std::make_unique<Bystander>(); }}));
    EXPECT_LT(ahead.events, in_step.events);
    EXPECT_EQ(fingerprint(ahead), fingerprint(in_step));
  });
}

TEST(Run, SamplesAddUpToThePayload) {
  const Results results = run(incast(4, 5 * kMegabyte));
  uint64_t bytes = 0;
  for (const Sample& sample : results.samples) bytes += sample.payload_bytes;
  EXPECT_EQ(bytes, 20 * kMegabyte);
  EXPECT_LE(results.samples.size(), 1000);
}

TEST(Run, ReportsWhatTheStopTimeCutShort) {
  Scenario scenario = with(star_of(2), FlowList{{{0, 1, kMegabyte}, {0, 1, 1, 1s}}});
  scenario.stop_time = 50us;
  const Results results = run(scenario);
  EXPECT_EQ(results.end_time, 50us);
  EXPECT_EQ(results.flows[0].outcome, Outcome::kStopped);
  EXPECT_EQ(results.flows[1].outcome, Outcome::kNotStarted);
  EXPECT_GT(results.packets.in_flight, 0);
}

TEST(Run, ReportsItsProgress) {
  std::vector<double> fractions;
  ASSERT_TRUE(simulate(incast(2, kMegabyte), [&](double fraction) {
    fractions.push_back(fraction);
    return true;
  }));
  ASSERT_GT(fractions.size(), 100);
  EXPECT_TRUE(std::ranges::is_sorted(fractions));
  EXPECT_NEAR(fractions[fractions.size() / 2], 0.5, 0.05);
}

TEST(Run, RefusesWhatIsWrongAndSaysWhy) {
  const auto complaint = [](const Scenario& scenario) { return simulate(scenario).error().message; };
  EXPECT_EQ(complaint(lone_flow(star_of(2), 1, 2)), "traffic 1: flow 1: node 2 is a switch, not a host");
  Scenario scenario = star_of(2);
  scenario.transport.mtu = 0;
  EXPECT_EQ(complaint(scenario), "the MTU must be from 1 to 65000, not 0");
  scenario = star_of(2);
  scenario.failures = {{0, 1}};
  EXPECT_EQ(complaint(scenario), "a failure names a link between 0 and 1, and there is none");
  EXPECT_FALSE(fat_tree(3, 1, {}, {}));
  EXPECT_FALSE(star(kMaxNodes, {}));
  scenario = star_of(2);
  scenario.topology.links.resize(kMaxLinksOfANode + 1, {0, 2});
  EXPECT_EQ(complaint(scenario), "node 2 has more than the limit of 65535 links");
}

}  // namespace
}  // namespace verbena::sim
