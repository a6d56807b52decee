#include "jobs.hpp"
#include "sim/workloads/jobs/stored_schedule.hpp"

namespace verbena::sim {
namespace {

Result<Input> load_goal(const std::string& goal, const std::string& keys = "") {
  return load_job(4, "kind = 'goal'\nfile = 'job.goal'\n" + keys, goal);
}

double goal_time(const std::string& goal) { return job_time(run_job(load_goal(goal))); }

/// With a short message's 2.02 us.
constexpr double kHop = 2.02;

constexpr const char* kPingPong = R"(num_ranks 2

rank 0 {
l1: calc 10000
l2: send 8b to 1 tag 3
l3: recv 8b from 1 tag 4
l2 requires l1
}

rank 1 {
l1: recv 8b from 0 tag 3
l2: calc 5000
l3: send 8b to 0 tag 4
l2 requires l1
l3 requires l2
}
)";

TEST(Goal, APingPongAddsUpItsParts) { EXPECT_NEAR(goal_time(kPingPong), 15 + 2 * kHop, 0.02); }

TEST(Goal, RanksRunOnTheHostsGiven) {
  const Results results = run_job(load_goal(kPingPong, "hosts = [3, 1]"));
  ASSERT_EQ(results.flows.size(), 2);
  EXPECT_EQ(results.flows[0].flow.source, 3);
  EXPECT_EQ(results.flows[0].flow.destination, 1);
  EXPECT_EQ(results.flows[0].flow.start.count(), 10'000);
}

TEST(Goal, LayoutAndCommentsChangeNothing) {
  EXPECT_EQ(goal_time("\xef\xbb\xbf// A title\r\nNUM_RANKS 2\r\nrank 1\r\n{ /* first,\r\n out of order */\r\n"
                      "l3 requires l2\r\n\tl1 : Recv 8 B from 0 tag 3 cpu 0nic 0\r\nl2:calc 5000 # think\r\n"
                      "l3: send 8b to 0 cpu 0 tag 4\r\nl2 requires l1 }\r\n\r\n"
                      "rank 0 { a: calc 10000\nb: send 8b to 1 tag 3\nrecv 8b from 1 tag 4\nb requires a\n}"),
            goal_time(kPingPong));
}

TEST(Goal, ACpuRunsOneComputationAtATime) {
  EXPECT_EQ(goal_time("num_ranks 1\nrank 0 {\ncalc 1000\ncalc 2000\n}"), 3);
  EXPECT_EQ(goal_time("num_ranks 1\nrank 0 {\ncalc 1000\ncalc 2000 cpu 1\n}"), 2);
}

TEST(Goal, IrequiresWaitsOnlyForTheStart) {
  const auto time = [](std::string_view word, int cpu) {
    return goal_time(
        fmt::format("num_ranks 2\nrank 0 {{\na: calc 10000\nb: send 8b to 1 cpu {}\nb {} a\n}}\n"
                    "rank 1 {{\nrecv 8b from 0\n}}",
                    cpu, word));
  };
  EXPECT_EQ(time("irequires", 1), 10);
  EXPECT_NEAR(time("irequires", 0), 10 + kHop, 0.01);
  EXPECT_NEAR(time("requires", 1), 10 + kHop, 0.01);
}

TEST(Goal, AReceiveTakesOnlyItsTagAndSource) {
  const auto time = [](std::string_view wanted) {
    return goal_time(
        fmt::format("num_ranks 3\nrank 0 {{\nr: recv 8b from {}\nc: calc 100000\nc requires r\n}}\n"
                    "rank 1 {{\nsend 8b to 0 tag 1\nc: calc 20000\ns: send 8b to 0 tag 2\ns requires c\n}}\n"
                    "rank 2 {{\nc: calc 10000\ns: send 8b to 0 tag 2\ns requires c\n}}",
                    wanted));
  };
  EXPECT_NEAR(time("-1 tag -1"), 100 + kHop, 0.01);
  EXPECT_NEAR(time("-1 tag 2"), 110 + kHop, 0.01);
  EXPECT_NEAR(time("2 tag -1"), 110 + kHop, 0.01);
  EXPECT_NEAR(time("1 tag 2"), 120 + kHop, 0.01);
}

TEST(Goal, AMessageWaitsForItsReceiveAndIsTakenOnce) {
  const std::string start =
      "num_ranks 2\nrank 1 {\nsend 8b to 0 tag 9\n}\nrank 0 {\nc: calc 50000\nr: recv 8b from -1 tag 9\nr "
      "requires c\n";
  EXPECT_EQ(goal_time(start + "}"), 50);
  const Results results = run_job(load_goal(start + "again: recv 8b from 1 tag 9\nagain requires r\n}"));
  EXPECT_FALSE(results.metric("job_time_us"));
  EXPECT_EQ(results.metric("jobs_failed"), 1);
  EXPECT_EQ(results.warnings.at(0),
            "The job of traffic 1 did not finish: rank 0 waits for a message from rank 1 with tag 9 that is "
            "never sent.");
}

TEST(Goal, ACycleIsReported) {
  const Results results =
      run_job(load_goal("num_ranks 1\nrank 0 {\na: calc 1\nb: calc 1\na requires b\nb requires a\n}"));
  EXPECT_EQ(results.warnings.at(0),
            "The job of traffic 1 did not finish: 2 of its operations wait for each other.");
}

TEST(Goal, MoreMessagesThanASendQueueHoldsFollowAtTheLineRate) {
  std::string goal = "num_ranks 2\nrank 1 {\n}\nrank 0 {\n";
  for (int count = 0; count < 2000; ++count) goal += "send 1000b to 1\n";
  // Each is one packet, with 20 B of address, key and immediate data.
  EXPECT_NEAR(goal_time(goal + "}"), 2 + 2001 * 1098 * 80e-6, 0.01);
}

TEST(Goal, AMessageOverTwoGibibytesIsSeveralRequests) {
  const auto input = load_job(2, "kind = 'goal'\nfile = 'f'",
                              "num_ranks 2\nrank 0 {\nsend 2500000000b to 1\n}\nrank 1 {\nrecv 1b from 0\n}",
                              "transport.mtu = 50000");
  EXPECT_NEAR(job_time(run_job(input)), 6 + 50'078 * 80e-6 * 50'000, 0.1);
}

TEST(Goal, AMistakeNamesItsLine) {
  const std::string head = "num_ranks 2\nrank 0 {\n";
  EXPECT_TRUE(refuses(load_goal(""), "job.goal:1: expected 'num_ranks', and found the end of the file"));
  EXPECT_TRUE(refuses(load_goal(head + "send 8b to 2\n}"),
                      "job.goal:3: expected a rank, from 0 to 1, and found '2'"));
  EXPECT_TRUE(refuses(load_goal(head + "send 8kb to 1\n}"), ":3: expected 'b', and found 'kb'"));
  EXPECT_TRUE(refuses(load_goal(head + "calc 1.5\n}"), ":3: expected the end of the line, and found '.'"));
  EXPECT_TRUE(refuses(load_goal(head + "calc 5us\n}"), "a time is in nanoseconds"));
  EXPECT_TRUE(refuses(load_goal(head + "a: calc 1\n\na requires b\n}"),
                      ":5: rank 0 has no operation with the label b"));
  EXPECT_TRUE(refuses(load_goal(head + "a: calc 1\na: calc 2\n}"), ":4: rank 0 has the label a twice"));
  EXPECT_TRUE(refuses(load_goal(head + "}\nrank 0 {\n}"), ":4: rank 0 comes twice"));
  EXPECT_TRUE(refuses(load_goal(head + "}\n"), "ends without rank 1"));
  EXPECT_TRUE(refuses(load_goal(head + "calc 1\n"), "or '}', and found the end of the file"));
  EXPECT_TRUE(refuses(load_goal(kPingPong, "hosts = [1]"), "too few hosts: 1, and needs 2"));
}

TEST(Schedule, FlowsWaitForJoinsAndReleases) {
  using enum Operation::Kind;
  ScheduleBuilder graph;
  const auto flow = [&](Rank from, Rank to, int64_t earliest_us = 0) {
    return graph.add({.kind = kSend,
                      .connection = Operation::kOwnConnection,
                      .rank = from,
                      .peer = to,
                      .bytes = 8,
                      .earliest = std::chrono::microseconds(earliest_us)});
  };
  const OperationId early = flow(0, 1, 10);
  const OperationId late = flow(1, 0, 50);
  const OperationId both = graph.add({.kind = kJoin});
  const OperationId each = graph.add({.kind = kRelease});
  for (const OperationId from : {early, late}) {
    graph.add_edge(from, Milestone::kDone, both);
    graph.add_edge(from, Milestone::kArrived, each);
  }
  graph.add_edge(both, Milestone::kDone, flow(2, 3));
  graph.add_edge(each, Milestone::kDone, flow(2, 3));
  graph.add_edge(each, Milestone::kDone, flow(3, 2));

  Input input = load_goal(kPingPong).value();
  input.scenario.traffic = {Job{std::move(graph).finish()}};
  const Results results = run_job(input);
  const std::vector<double> starts{10, 50, 50 + 2 * kHop, 10 + kHop, 50 + kHop};
  ASSERT_EQ(results.flows.size(), starts.size());
  for (size_t index = 0; index < starts.size(); ++index)
    EXPECT_NEAR(static_cast<double>(results.flows[index].flow.start.count()) / 1000, starts[index], 0.02);
  EXPECT_NE(results.flows[2].source_port, results.flows[3].source_port);
}

}  // namespace
}  // namespace verbena::sim
