#include <map>
#include <set>

#include "jobs.hpp"
#include "sim/model/schedule.hpp"

namespace verbena::sim {
namespace {

std::string collective(std::string_view operation, std::string_view algorithm, uint64_t size,
                       std::string_view more = "") {
  return fmt::format("kind = 'collective'\noperation = '{}'\nalgorithm = '{}'\nsize = {}\n{}", operation,
                     algorithm, size, more);
}

/// The time is `latencies` x kLatency + `vectors` x the time of the whole vector on a link.
struct Formula {
  const char* operation;
  const char* algorithm;
  uint32_t hosts;
  double latencies;
  double vectors;
};

TEST(Collective, EachAlgorithmTakesTheTimeOfItsFormula) {
  constexpr uint64_t kSize = 960'000;
  // Down a tree, each round but the last also waits for an acknowledgement.
  for (const Formula& formula :
       std::initializer_list<Formula>{{"all-reduce", "ring", 8, 14, 2 * 7 / 8.0},
                                      {"all-reduce", "ring", 5, 8, 2 * 4 / 5.0},
                                      {"all-gather", "ring", 8, 7, 7 / 8.0},
                                      {"reduce-scatter", "ring", 8, 7, 7 / 8.0},
                                      {"all-to-all", "ring", 8, 7, 7 / 2.0},
                                      {"broadcast", "ring", 8, 7, 1 + 6 * 65'536.0 / kSize},
                                      {"all-reduce", "halving-doubling", 8, 6, 2 * 7 / 8.0},
                                      {"all-reduce", "halving-doubling", 6, 6, 2 * 5 / 6.0},
                                      {"all-gather", "halving-doubling", 8, 3, 7 / 8.0},
                                      {"reduce-scatter", "halving-doubling", 12, 4, 11 / 12.0},
                                      {"all-to-all", "halving-doubling", 8, 3, 3 / 2.0},
                                      {"all-to-all", "halving-doubling", 6, 3, 7 / 6.0},
                                      {"broadcast", "halving-doubling", 8, 3 + 3 + 3, 2 * 7 / 8.0},
                                      {"all-reduce", "tree", 8, 3 + 5, 6},
                                      {"all-gather", "tree", 8, 3 + 5, 7 / 8.0 + 3},
                                      {"reduce-scatter", "tree", 8, 3 + 5, 3 + 7 / 8.0},
                                      {"broadcast", "tree", 8, 5, 3},
                                      {"all-reduce", "direct", 8, 2, 2 * 7 / 8.0},
                                      {"all-gather", "direct", 8, 1, 7 / 8.0},
                                      {"reduce-scatter", "direct", 5, 1, 4 / 5.0},
                                      {"all-to-all", "direct", 8, 1, 7 / 8.0},
                                      {"broadcast", "direct", 8, 1, 7},
                                      {"broadcast", "multicast", 8, 2, 1}}) {
    SCOPED_TRACE(fmt::format("{} by {} on {}", formula.operation, formula.algorithm, formula.hosts));
    const Results results =
        run_job(load_job(formula.hosts, collective(formula.operation, formula.algorithm, kSize)));
    // A link that receives too also carries an acknowledgement of 84 B for each packet, which the formula
    // omits.
    const double bare = formula.latencies * kLatency + formula.vectors * kSize * kPerByte;
    EXPECT_GT(job_time(results), 0.99 * bare);
    EXPECT_LT(job_time(results), 1.085 * bare);

    const Results tiny =
        run_job(load_job(formula.hosts, collective(formula.operation, formula.algorithm, 1)));
    EXPECT_NEAR(job_time(tiny), 2.02 * formula.latencies, 0.1 + 0.02 * formula.latencies);
  }
}

TEST(Collective, EveryAlgorithmFinishesForAnyNumberOfHostsWithRealBytes) {
  for (const std::string operation :
       {"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast"}) {
    for (const std::string algorithm : {"ring", "tree", "halving-doubling", "direct", "multicast"}) {
      if (algorithm == "multicast" ? operation != "broadcast"
                                   : algorithm == "tree" && operation == "all-to-all")
        continue;
      for (const uint32_t size : {2, 3, 4, 7, 9}) {
        SCOPED_TRACE(fmt::format("{} by {} on {}", operation, algorithm, size));
        const auto input =
            load_job(2 * size,
                     collective(operation, algorithm, 5001,
                                fmt::format("iterations = 3\nchunk = 2000\ngroup_size = {}", size)),
                     "", "verify_payload = true");
        const Results results = run_job(input);
        EXPECT_GT(job_time(results), 0);
        if (algorithm == "multicast") continue;
        EXPECT_EQ(results.flows.size(),
                  std::get<Job>(input->scenario.traffic[0]).schedule->extent().messages);
        for (const FlowResult& flow : results.flows) {
          EXPECT_EQ(flow.outcome, Outcome::kFinished);
          EXPECT_EQ(flow.flow.source / size, flow.flow.destination / size);
        }
      }
    }
  }
}

TEST(Collective, ARingKeepsOneConnectionToEachNeighbour) {
  const Results results = run_job(load_job(4, "kind = 'ring-all-reduce'\nsize = '4MB'"));
  std::set<std::tuple<NodeId, NodeId, uint16_t>> connections;
  for (const FlowResult& row : results.flows)
    connections.emplace(row.flow.source, row.flow.destination, row.source_port);
  EXPECT_EQ(results.flows.size(), 4 * 6);
  EXPECT_EQ(connections.size(), 4);
  // A step starts when the data has arrived, without waiting for its acknowledgement.
  const double step = 2 + 1000 * (1078 + 84) * 80e-6;
  EXPECT_NEAR(results.metric("all_reduce_time_us").value_or(0), 6 * step, 6);
  EXPECT_NEAR(results.metric("all_reduce_bus_gbps").value_or(0), 8000 / step, 1);
}

TEST(Collective, EachIterationComputesAndThenWaitsForItsAcknowledgements) {
  const double once = job_time(run_job(load_job(4, collective("all-reduce", "ring", 4000))));
  const Results results = run_job(
      load_job(4, collective("all-reduce", "ring", 4000, "iterations = 5\ncompute = '1ms'\nstart = '7ms'")));
  EXPECT_NEAR(job_time(results), 5 * (1000 + once) + 4 * 2.01, 0.1);
  EXPECT_NEAR(results.metric("collective_time_us").value_or(0), once + 0.8 * 2.01, 0.1);
}

TEST(Collective, AStrideJoinsHostsThatStandApart) {
  const Results results =
      run_job(load_job(12, collective("all-gather", "ring", 300, "stride = 2\ngroup_size = 3")));
  std::map<NodeId, NodeId> next;
  for (const FlowResult& row : results.flows) next[row.flow.source] = row.flow.destination;
  const std::map<NodeId, NodeId> expected{{0, 2}, {2, 4},  {4, 0},  {1, 3}, {3, 5},  {5, 1},
                                          {6, 8}, {8, 10}, {10, 6}, {7, 9}, {9, 11}, {11, 7}};
  EXPECT_EQ(next, expected);
}

TEST(Collective, SurvivesLossWithRealBytes) {
  const Results results =
      run_job(load_job(5, collective("all-reduce", "ring", 500'000, "[[link_override]]\na = 5\nloss = '2%'"),
                       "", "verify_payload = true\nhost.recovery = 'selective'"));
  EXPECT_GT(job_time(results), 0);
  uint64_t resent = 0;
  for (const FlowResult& row : results.flows) resent += row.packets_resent;
  EXPECT_GT(resent, 0);
  EXPECT_EQ(resent, results.engine.packets_resent);
}

TEST(Collective, ARingOfThousandsIsAccepted) {
  const auto input = load_job(8192, collective("all-reduce", "ring", 1 << 30));
  ASSERT_TRUE(input) << input.error().message;
  EXPECT_EQ(std::get<Job>(input->scenario.traffic[0]).schedule->extent().messages, 2 * 8191 * 8192);
  EXPECT_EQ(std::get<Job>(input->scenario.traffic[0]).schedule->extent().connections, 8192);
}

TEST(Collective, AJobThatCannotFinishHasNoTime) {
  const Results results =
      run_job(load_job(4, collective("all-reduce", "ring", 4'000'000, "[[failure]]\na = 2\ntime = '150us'")));
  EXPECT_FALSE(results.metric("job_time_us"));
  ASSERT_FALSE(results.warnings.empty());
  EXPECT_NE(results.warnings[0].find("did not finish: a message from host"), std::string::npos);
  EXPECT_EQ(results.flows.back().outcome, Outcome::kNotStarted);
}

TEST(Collective, RefusesWhatItCannotRun) {
  EXPECT_TRUE(refuses(load_job(4, collective("all-reduce", "multicast", 1)), "only a broadcast"));
  EXPECT_TRUE(refuses(load_job(4, collective("all-to-all", "tree", 1)), "has no tree"));
  EXPECT_TRUE(refuses(load_job(4, collective("all-reduce", "ring", 1, "hosts = [2]")), "too few hosts"));
  EXPECT_TRUE(refuses(load_job(4, collective("all-reduce", "ring", 1, "group_size = 3")), "do not divide"));
  EXPECT_TRUE(refuses(load_job(4, collective("broadcast", "ring", 1 << 30, "chunk = 1")), "at least 16384"));
  EXPECT_TRUE(refuses(load_job(2000, collective("all-to-all", "direct", 1)), "its connections"));
  EXPECT_TRUE(
      refuses(load_job(200, collective("all-reduce", "ring", 1, "iterations = 1e6")), "its messages"));
}

}  // namespace
}  // namespace verbena::sim
