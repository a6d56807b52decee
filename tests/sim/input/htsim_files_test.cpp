#include "files.hpp"
#include "sim/workloads/simulate.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

/// Two pods of two leaves with two hosts, and two aggregation switches that each reach two cores.
const Files kHtsimFiles{
    {"s.toml", "format = 1\ntopology.file = 'tree'\ntraffic = {kind = 'file', file = 'matrix'}"},
    {"tree",
     "# A comment\nNodes 8\nTiers 3\nPodsize 4\n\n"
     "Tier 0\nDownlink_speed_Gbps 100\nRadix_Down 2\nRadix_Up 2\nDownlink_Latency_ns 1000\nSwitch_Latency_ns "
     "200\n"
     "Tier 1\nDownlink_speed_Gbps 50\nRadix_Down 2\nRadix_Up 2\nDownlink_Latency_ns 2000\nOversubscribed 1\n"
     "Tier 2\nDownlink_speed_Gbps 50\nRadix_Down 2\nDownlink_Latency_ns 3000\nBundle 1\n"},
    {"matrix",
     "Nodes 8\nConnections 2\n0->7 id 1 start 0 size 4000\n3->1 start 2.5 size 5000000000 prio 9\n"}};

Files with_matrix(const std::string& matrix) {
  Files files = kHtsimFiles;
  files["matrix"] = "Nodes 8\n" + matrix;
  return files;
}

TEST(HtsimInput, BuildsTheTreeAndItsFlows) {
  const auto input = load(edited(kHtsimFiles, "\n", "\r\n"));
  ASSERT_TRUE(input) << input.error().message;
  const Topology& topology = input->scenario.topology;
  std::string links;
  for (const Link& link : std::span(topology.links).subspan(7))
    links += fmt::format("{}-{} ", link.a, link.b);
  EXPECT_EQ(
      links,
      "7-11 8-12 8-13 9-12 9-13 10-14 10-15 11-14 11-15 12-16 12-18 13-17 13-19 14-16 14-18 15-17 15-19 ");
  EXPECT_EQ(topology.links[0].properties.delay + topology.links[8].properties.delay, 3200ns);
  EXPECT_EQ(topology.links.back().properties.rate, gbps(50));
  const Flow& flow = std::get<FlowList>(input->scenario.traffic.at(0)).flows.at(1);
  EXPECT_EQ(std::tuple(flow.source, flow.destination, flow.start, flow.bytes),
            std::tuple(3, 1, 2500ns, 5'000'000'000));
}

TEST(HtsimInput, ABundleIsParallelLinks) {
  const auto input = load(edited(kHtsimFiles, "Radix_Down 2\nDownlink_Latency_ns 3000\nBundle 1",
                                 "Radix_Down 4\nDownlink_Latency_ns 3000\nBundle 2"));
  const std::vector<Link>& links = input.value().scenario.topology.links;
  EXPECT_EQ(input->scenario.topology.nodes.size(), 18);
  EXPECT_EQ(std::ranges::count_if(links, [](const Link& link) { return link.a == 15 && link.b == 17; }), 2);
}

TEST(HtsimInput, AFailureTakesDownALinkToTheCore) {
  const auto input =
      load(with_matrix("Failures 1\n0->7 start 0 size 1\nfailure switch_type AGG switch_id 1 link_id 1"));
  const LinkFailure& failure = input.value().scenario.failures.at(0);
  EXPECT_EQ(std::tuple(failure.a, failure.b, failure.time), std::tuple(13, 19, 0s));
}

TEST(HtsimInput, TriggersStartFlows) {
  const auto input =
      load(with_matrix("0->1 id 1 start 0 size 100000 send_done_trigger 1 recv_done_trigger 2\n"
                       "2->3 id 2 start 0 size 900000 send_done_trigger 1\n"
                       "4->5 id 3 trigger 1 size 1000 send_done_trigger 3\n"
                       "1->0 id 4 trigger 2 size 1000 send_done_trigger 3\n"
                       "6->7 id 5 trigger 3 size 1000\n7->6 id 6 trigger 3 size 1000\n"
                       "trigger id 1 barrier count 2\ntrigger id 2 oneshot\ntrigger id 3 multishot\n"));
  ASSERT_TRUE(input) << input.error().message;
  const std::vector<FlowResult> flows = simulate(input->scenario).value().flows;
  const auto end = [&](size_t index) { return flows.at(index).flow.start + flows[index].completion_time; };
  EXPECT_EQ(flows.at(2).flow.start, end(1));
  EXPECT_GT(flows[3].flow.start, 8us);
  EXPECT_LT(flows[3].flow.start, end(0));
  EXPECT_EQ(flows.at(4).flow.start, end(3));
  EXPECT_EQ(flows.at(5).flow.start, end(2));
  EXPECT_EQ(flows[5].outcome, Outcome::kFinished);
}

TEST(HtsimInput, NamesThePlaceValueAndCauseOfAFault) {
  const std::array<const char*, 3> faults[] = {
      {"Podsize 4", "Podsize 3", "tree: Podsize 3 does not divide the 8 nodes"},
      {"Bundle 1", "Bundle 2",
       "tree: a switch of tier 2 joins 2 switches in bundles of 2, so its Radix_Down must be 4"},
      {"Bundle 1", "Bundel 1", "tree:22: there is no key 'tier 2.bundel'; did you mean 'bundle'?"},
      {"Bundle 1", "Queue_Down 100",
       "tree:22: tier 2.queue_down: a queue size for each tier is not modelled"},
      {"Oversubscribed 1", "Oversubscribed 4",
       "tree:17: tier 1.oversubscribed: the radixes and speeds give 1, not 4"},
      {"Tiers 3", "Tiers 4", "tree:3: tiers: '4' is not a whole number from 2 to 3"},
      {"Connections 2", "Connections 3", "matrix: the file counts 3 connections, and has 2"},
      {"0->7", "0->8", "matrix:3: '8' is not one of the topology's hosts, 0 to 7"},
      {"id 1", "msg 1", "matrix:3: msg: messages that reuse a connection"},
      {"start 0", "trigger 4", "matrix:3: trigger 4 is never declared"},
      {"start 0 size 4000", "trigger 4 size 1\ntrigger id 4 oneshot",
       "matrix:4: trigger 4 needs 1 connections to activate it, and has 0"},
      {"start 0 ", "", "matrix:3: give either a start or a trigger"},
      {" size 4000", "", "matrix:3: 'size' is missing"}};
  for (const auto& [from, to, message] : faults) expect_fault(load(edited(kHtsimFiles, from, to)), message);
}

}  // namespace
}  // namespace verbena::sim
