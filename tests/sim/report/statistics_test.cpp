#include <gtest/gtest.h>

#include "sim/report/flow_charts.hpp"
#include "sim/report/json.hpp"
#include "sim/report/scale.hpp"
#include "sim/report/summary.hpp"

namespace verbena::sim {
namespace {

using namespace std::chrono_literals;

/// Flow N starts at N us, has N bytes, and takes N us against 1 us alone.
Results hundred_flows() {
  Results results{.end_time = 300us};
  for (int number = 1; number <= 100; ++number) {
    results.flows.push_back({.flow = {.bytes = static_cast<uint64_t>(number), .start = number * 1us},
                             .outcome = Outcome::kFinished,
                             .completion_time = number * 1us,
                             .standalone_time = 1us});
  }
  return results;
}

std::string figure(const Results& results, std::string_view name) {
  const auto [value, lower_bound] = measure_in(summarize(results), name);
  return show(cell_of(value, lower_bound));
}

TEST(Summary, OfFinishedFlowsIsExact) {
  EXPECT_EQ(figure(hundred_flows(), "fct_mean_us"), "50.5");
  EXPECT_EQ(figure(hundred_flows(), "slowdown_p99"), "99");
  EXPECT_FALSE(has_failures(summarize(hundred_flows())));
}

TEST(Summary, LosingTheWorstFlowsIsNoGain) {
  Results results = hundred_flows();
  for (size_t index = 97; index < 100; ++index) results.flows[index].outcome = Outcome::kNoRoute;
  EXPECT_EQ(figure(results, "fct_p50_us"), "50");
  EXPECT_EQ(figure(results, "fct_p95_us"), "95");
  EXPECT_EQ(figure(results, "fct_p99_us"), "endless");
  EXPECT_EQ(figure(results, "slowdown_mean"), "endless");
  EXPECT_EQ(figure(results, "flow_goodput_gbps"), "");
  EXPECT_TRUE(has_failures(summarize(results)));
  EXPECT_TRUE(run_warnings(results).at(0).starts_with("3 of 100 flows did not finish: each has no route"));
}

TEST(Summary, ARunningFlowCountsWithItsTimeSoFar) {
  Results results = hundred_flows();
  results.flows.back().outcome = Outcome::kStopped;
  EXPECT_EQ(figure(results, "fct_mean_us"), ">= 51.5");
  EXPECT_EQ(figure(results, "fct_max_us"), ">= 200");
  EXPECT_EQ(figure(results, "fct_p99_us"), "99");
  results.flows.back().flow.start = results.end_time - 500ns;
  EXPECT_EQ(figure(results, "fct_p50_us"), ">= 49");
  EXPECT_EQ(figure(results, "slowdown_mean"), ">= 49.51");
  EXPECT_FALSE(has_failures(summarize(results)));
}

TEST(Summary, LeavesOutTheWarmUp) {
  Results results = hundred_flows();
  results.warm_ups = {51us};
  EXPECT_EQ(figure(results, "fct_mean_us"), "75.5");
  EXPECT_EQ(figure(results, "flows_in_warm_up"), "50");
  EXPECT_EQ(profile_flows(results).times_us.front(), 51);
}

TEST(Summary, KeepsItsMarksInJson) {
  Results results = hundred_flows();
  results.flows[0].outcome = Outcome::kFailed;
  results.flows[99].outcome = Outcome::kStopped;
  const PointResult read = parse_run_json(run_json({}, results)).value();
  EXPECT_EQ(value_in(read.summary, "fct_mean_us"), INFINITY);
  EXPECT_TRUE(measure_in(read.summary, "fct_p99_us").lower_bound);
  EXPECT_FALSE(measure_in(read.summary, "fct_p50_us").lower_bound);
  EXPECT_EQ(read.profile.by_size.at(0).p99.value, INFINITY);
  EXPECT_TRUE(read.profile.by_size.at(19).p99.lower_bound);

  Chart chart = completion_time_cdf_chart();
  add_cdf(chart, "", {{&read.profile}}, &FlowProfile::times_us);
  EXPECT_NEAR(chart.series.at(0).points.back().y, 0.99, 1e-9);
}

TEST(Seeds, GiveStudentsInterval) {
  const Point three = mean_over_seeds(0, {{{1}, {2}, {6}}});
  EXPECT_EQ(three.y, 3);
  EXPECT_NEAR(three.margin, 6.572, 0.001);
  std::vector<Measure> many(21, {1});
  many[0] = {22, true};
  EXPECT_NEAR(mean_over_seeds(0, many).margin, 2.086, 0.002);
  EXPECT_TRUE(mean_over_seeds(0, many).lower_bound);
  EXPECT_TRUE(std::isnan(mean_over_seeds(0, {{{1}}}).margin));
  EXPECT_EQ(mean_over_seeds(0, {{{1}, {INFINITY}}}).y, INFINITY);
}

TEST(Charts, ASeriesKeepsItsStyleAndNoChartHasOnePoint) {
  const auto chart = [](std::initializer_list<const char*> names, int points) {
    Chart made;
    for (const char* name : names) {
      for (int x = 0; x < points; ++x) made.add(name, x, 1);
    }
    return made;
  };
  std::vector<Chart> charts{chart({"a", "b"}, 1), chart({"b"}, 2), chart({"c"}, 2),
                            chart({"a", "c", "b"}, 2)};
  finish_charts(charts);
  ASSERT_EQ(charts.size(), 3);
  const std::vector<Series>& all = charts[2].series;
  EXPECT_EQ(std::tuple(all[2].style, all[1].style, all[0].style), std::tuple(0, 1, 2));
  EXPECT_EQ(charts[1].series[0].style, 1);
}

TEST(Charts, TicksAreRound) {
  const auto labels = [](const std::vector<double>& values, bool logarithmic) {
    const Scale scale(values, logarithmic, true);
    std::string text;
    for (const Scale::Tick& tick : scale.ticks()) text += tick.label.empty() ? "" : tick.label + " ";
    return text;
  };
  EXPECT_EQ(labels({0.1, 0.57, INFINITY}, false), "0 0.1 0.2 0.3 0.4 0.5 0.6 ");
  EXPECT_EQ(labels({2.2e6}, false), "0 0.5M 1M 1.5M 2M 2.5M ");
  EXPECT_EQ(labels({0, 0}, true), "0 0.2 0.4 0.6 0.8 1 ");
  EXPECT_EQ(labels({1.2, 40}, true), "1 2 5 10 20 50 ");
  EXPECT_EQ(labels({900, 3e7}, true), "1k 10k 100k 1M 10M ");
}

}  // namespace
}  // namespace verbena::sim
