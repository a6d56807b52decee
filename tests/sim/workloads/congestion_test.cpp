// The congestion controls: single steps against their formulas, and shares of one link.

#include <cmath>

#include "core/engine/congestion/config.hpp"
#include "core/wire/telemetry.hpp"
#include "scenarios.hpp"

namespace verbena::sim {
namespace {

/// A controller on a link of 100 Gb/s. Its window is scaled by its rate, so the window shows the rate.
class Probe {
 public:
  static constexpr uint64_t kWindow = 1'000'000;

  explicit Probe(const std::string& algorithm) {
    config_.algorithm = algorithm;
    controller_ = config_.make_controller({gbps(100), kWindow, 80us, 1000});
  }

  /// Ends a round trip of 100 packets, and gives the rate in Gb/s.
  double answer(Duration now, engine::congestion::Feedback feedback = {}) {
    feedback.acknowledged = acknowledged_ += 100'000;
    feedback.next_to_send = acknowledged_ + 99'000;
    controller_->handle_feedback(feedback, Time(now));
    return 100 * static_cast<double>(controller_->window()) / kWindow;
  }

  Duration gap_after(Duration now, uint32_t bytes) {
    controller_->handle_sent({bytes}, Time(now));
    return controller_->release_time() - Time(now);
  }

 private:
  engine::congestion::Config config_;
  std::unique_ptr<engine::congestion::Controller> controller_;
  uint64_t acknowledged_ = 0;
};

constexpr engine::congestion::Feedback kMarked{.marked = true};

TEST(Dcqcn, CutsByHalfOfAlphaAndRecoversByHalves) {
  Probe probe("dcqcn");
  EXPECT_EQ(probe.answer(0us, kMarked), 100);
  const double cut = 100 * (1 - std::pow(255.0 / 256, 4) / 2);
  EXPECT_NEAR(probe.answer(5us), cut, 0.001);
  EXPECT_NEAR(probe.gap_after(5us, 1000).count(), 8000 / cut, 1);
  EXPECT_NEAR(probe.answer(300us), cut, 0.001);
  EXPECT_NEAR(probe.answer(305us), (cut + 100) / 2, 0.001);
  EXPECT_NEAR(probe.answer(1h), 100, 0.001);
}

TEST(Dctcp, CutsByHalfOfAlphaAndAddsEachRoundTrip) {
  Probe probe("dctcp");
  EXPECT_EQ(probe.answer(0us, kMarked), 50);
  EXPECT_NEAR(probe.answer(10us), 50.615, 0.001);
  const double alpha = (15.0 / 16 + 1.0 / 200 / 16) * 15 / 16 + 1.0 / 100 / 16;
  EXPECT_NEAR(probe.answer(20us, kMarked), 50.615 * (1 - alpha / 2), 0.001);
}

TEST(Timely, FollowsTheRoundTripAndItsGradient) {
  Probe probe("timely");
  const auto sample = [&](Duration round_trip) { return probe.answer(1s, {.round_trip = round_trip}); };
  EXPECT_EQ(sample(60us), 100);
  EXPECT_NEAR(sample(70us), 100 * (1 - 0.8 * 0.875 * 10 / 20), 0.001);
  EXPECT_NEAR(sample(60us), 65.1, 0.001);
  EXPECT_NEAR(sample(1000us), 65.1 * (1 - 0.8 * 0.5), 0.001);
}

TEST(Hpcc, ScalesTheRateByTheBusiestHop) {
  Probe probe("hpcc");
  wire::Telemetry telemetry{2, {{{Time(0us), gbps(400), 0, 0}, {Time(0us), gbps(100), 0, 500'000}}}};
  EXPECT_EQ(probe.answer(0us, {.telemetry = &telemetry}), 100);
  // The second hop is full, and has half a window in its queue.
  telemetry.hops = {{{Time(80us), gbps(400), 2'000'000, 0}, {Time(80us), gbps(100), 1'000'000, 600'000}}};
  EXPECT_NEAR(probe.answer(80us, {.telemetry = &telemetry}), 100 * 0.95 / 1.5 + 0.04, 0.001);
}

TEST(Congestion, EachControlSharesALinkAndShortensItsQueue) {
  const auto incast_with = [](const std::string& algorithm) {
    return run_to_the_end(with(star_of(5, algorithm), Incast{.bytes = 20 * kMegabyte}));
  };
  const Results uncontrolled = incast_with("none");
  const auto mean_queue = [](const Results& results) {
    double sum = 0;
    for (const Sample& sample : results.samples) sum += static_cast<double>(sample.queued_bytes);
    return sum / static_cast<double>(results.samples.size());
  };
  for (const char* algorithm : {"dcqcn", "hpcc", "timely", "dctcp", "swift", "nscc", "rccc"}) {
    SCOPED_TRACE(algorithm);
    const Results results = incast_with(algorithm);
    const auto [first, last] = std::ranges::minmax(results.flows, {}, &FlowResult::completion_time);
    EXPECT_GT(microseconds(first.completion_time) / microseconds(last.completion_time), 0.7);
    EXPECT_GT(microseconds(uncontrolled.end_time) / microseconds(results.end_time), 0.7);
    EXPECT_LT(mean_queue(results), mean_queue(uncontrolled) / 4);
  }
}

TEST(Congestion, EachControlHoldsReadsBackAsItDoesWrites) {
  for (const auto& algorithm : engine::congestion::algorithms()) {
    // TIMELY lets such an incast reach the pauses, with WRITEs too.
    if (algorithm.name == "none" || algorithm.name == "timely") continue;
    Scenario scenario = star_of(9, std::string(algorithm.name));
    for (NodeId server = 1; server < 9; ++server) {
      scenario.traffic.emplace_back(ClosedLoop{.server = server,
                                               .client_hosts = {0},
                                               .outstanding = 2,
                                               .kind = RequestKind::kRead,
                                               .request_bytes = 4'000'000,
                                               .duration = 2ms});
    }
    const Results results = run(scenario);
    const PortResult& port = port_toward(results, 9, 0);
    EXPECT_EQ(results.packets.pauses, 0U) << algorithm.name;
    EXPECT_LT(port.peak_queue_bytes, 3 * kMegabyte) << algorithm.name;
    EXPECT_GT(port.bytes_sent, 5 * kMegabyte) << algorithm.name;
  }
}

TEST(Congestion, EachTrafficEntryCanHaveItsOwnControl) {
  Scenario scenario =
      with(with(star_of(6), Incast{{1, 2}, 0, 5 * kMegabyte}), Incast{{4, 5}, 3, 5 * kMegabyte});
  scenario.traffic_congestion[1].algorithm = "hpcc";
  const Results results = run_to_the_end(scenario);
  EXPECT_GT(port_toward(results, 6, 0).peak_queue_bytes, kMegabyte);
  EXPECT_LT(port_toward(results, 6, 3).peak_queue_bytes, kMegabyte / 10);
}

TEST(Congestion, AWindowAllowsItsBytesEachRoundTrip) {
  Scenario scenario = with(star_of(2), FlowList{{{0, 1, kMegabyte}}});
  scenario.transport.window = Window::kFixed;
  scenario.transport.window_bytes = 10'000;
  const double round_trip = 4 + 2 * (kWireBytes + 84) * 80e-6;
  EXPECT_NEAR(microseconds(run_to_the_end(scenario).flows[0].completion_time), 100 * round_trip, 1);
}

}  // namespace
}  // namespace verbena::sim
