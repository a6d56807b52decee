// Traces, and what a run holds in memory.

#include "scenarios.hpp"
#include "sim/workloads/footprint.hpp"

namespace verbena::sim {
namespace {

Scenario traced(Scenario scenario) {
  scenario.trace.flows = {{0, TraceSettings::kLastFlow}};
  for (uint32_t port = 0; port < 2 * scenario.topology.links.size(); ++port)
    scenario.trace.ports.push_back(port);
  return scenario;
}

TEST(Trace, ShowsALoneFlowAtTheLineRate) {
  Scenario scenario = with(star_of(2), FlowList{{{0, 1, 1}, {0, 1, kMegabyte, 1ms}}});
  scenario.trace = {.flows = {{1, 1}}, .ports = {0}, .interval = 10us};
  const Results results = run_to_the_end(scenario);
  ASSERT_EQ(results.flow_trace.size(), 9);
  const FlowSample& flow = results.flow_trace[4];
  EXPECT_EQ(flow.time, 1050us);
  EXPECT_EQ(flow.flow, 1);
  EXPECT_EQ(flow.rate, gbps(100));
  EXPECT_NEAR(flow.bytes_sent, 50'000 / 0.08 / kWireBytes * 1000, 1000);
  EXPECT_NEAR(flow.bytes_in_flight, 4186 / 0.08 / kWireBytes * 1000, 1000);
  EXPECT_NEAR(flow.round_trip.count(), 4186, 10);
  ASSERT_EQ(results.port_trace.size(), 109);
  EXPECT_EQ(results.port_trace[50].load, 0);
  EXPECT_EQ(results.port_trace[104].load, 1);
}

TEST(Trace, AddsUpToTheTotalsAndChangesNoResult) {
  Scenario scenario = with(scenario_of(leaf_spine(3, 2, 3, {}, {}), "dcqcn"), Incast{.bytes = kMegabyte});
  scenario.switches = {.buffer_bytes = kMegabyte, .ecn_thresholds = {{50'000, 800'000, 0.05}}};
  scenario.trace.interval = 333ns;
  const Results plain = run_to_the_end(scenario);
  const Results results = run_to_the_end(traced(scenario));
  EXPECT_TRUE(plain.flow_trace.empty() && plain.port_trace.empty());
  EXPECT_EQ(results.events, plain.events);
  EXPECT_TRUE(std::ranges::equal(results.flows, plain.flows, {}, &FlowResult::completion_time,
                                 &FlowResult::completion_time));

  ASSERT_GT(results.packets.pauses, 0);
  for (const PortResult& port : results.ports) {
    PortSample total;
    for (const PortSample& sample : results.port_trace) {
      if (sample.node != port.node || sample.port != port.port) continue;
      total.queue_bytes = std::max(total.queue_bytes, sample.queue_bytes);
      total.load += sample.load;
      total.pauses += sample.pauses;
      total.paused += sample.paused;
    }
    EXPECT_NEAR(total.queue_bytes, port.peak_queue_bytes, 10'000);
    EXPECT_NEAR(total.load * 333, (port.bytes_sent + 20 * port.packets_sent) * 0.08, 333);
    EXPECT_EQ(total.pauses, port.pauses_received);
    EXPECT_NEAR(total.paused * 333, port.paused_time.count(), 1);
  }
  EXPECT_GT(std::ranges::max(results.flow_trace, {}, &FlowSample::marks).marks, 0);
  EXPECT_LT(std::ranges::min(results.flow_trace, {}, &FlowSample::rate).rate, gbps(50));
}

TEST(Trace, RefusesAFlowThatTheTrafficLacks) {
  Scenario scenario = with(star_of(3), Incast{.bytes = 1});
  scenario.trace.flows = {{0, 2}};
  EXPECT_EQ(simulate(scenario).error().message, "trace.flows names flow 3, and the traffic has 2");
}

TEST(Memory, FlowsOfOnePacketThatAreOpenedLateLeaveAtTheSameTimes) {
  Scenario scenario = star_of(4);
  FlowList list;
  for (uint32_t index = 0; index < 3000; ++index)
    list.flows.push_back({0, 1 + index % 3, 1 + index * 7 % 1000});
  scenario.traffic.emplace_back(list);
  const Results late = run_to_the_end(scenario);
  // Other traffic might join a link's turns, so with any, each flow is opened at its start.
  const Results at_once = run_to_the_end(with(scenario, FlowList{}));
  EXPECT_TRUE(std::ranges::equal(late.flows, at_once.flows, {}, &FlowResult::completion_time,
                                 &FlowResult::completion_time));

  scenario.stop_time = 20us;
  EXPECT_EQ(count_of(run(scenario), Outcome::kNotStarted), 0);
}

TEST(Memory, TheEstimateCountsConnectionsThatAreOpenTogether) {
  const Scenario tree = scenario_of(fat_tree(16, 8, {}, {}));
  const Footprint together = estimate_footprint(with(tree, AllToAll{{.bytes = kMegabyte}}));
  EXPECT_EQ(together.connections, 1024 * 1023);
  const Footprint spread =
      estimate_footprint(with(tree, Poisson{.sizes = {{1000, 1}}, .count = 1024 * 1023}));
  EXPECT_EQ(spread.flows, together.flows);
  EXPECT_LT(10 * spread.bytes, together.bytes);
}

}  // namespace
}  // namespace verbena::sim
