// Traffic patterns, the host model, and the seams for other workloads.

#include <cmath>
#include <set>

#include "scenarios.hpp"
#include "sim/host/context_cache.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {
namespace {

double metric(const Results& results, std::string_view name) { return results.metric(name).value(); }

TEST(Pattern, PoissonArrivalsHaveTheStatedLoadAndSizes) {
  Scenario scenario =
      with(star_of(8), Poisson{.sizes = {{0, 0}, {1000, 0.5}, {9000, 1}}, .load = 0.3, .duration = 1ms});
  const Results results = run_to_the_end(scenario);
  double bytes = 0;
  double small = 0;
  double long_gaps = 0;
  const auto count = static_cast<double>(results.flows.size());
  Duration previous{0};
  for (const FlowResult& result : results.flows) {
    bytes += static_cast<double>(result.flow.bytes);
    small += result.flow.bytes <= 1000 ? 1 : 0;
    long_gaps += microseconds(result.flow.start - std::exchange(previous, result.flow.start)) > 1000 / count;
  }
  EXPECT_NEAR(bytes / (8 * 12.5e6), 0.3, 0.01);
  EXPECT_NEAR(small / count, 0.5, 0.02);
  EXPECT_NEAR(long_gaps / count, std::exp(-1), 0.02);
}

TEST(Pattern, PoissonArrivalsThatWouldComeAfterADayAreReported) {
  const Poisson rare{.sizes = {{1'000'000'000'000, 1}}, .load = 1e-6, .count = 5};
  EXPECT_TRUE(warns(run(with(star_of(2), rare)), "only 0 of the 5 flows"));
  EXPECT_FALSE(warns(run(with(star_of(2), Poisson{.sizes = {{1000, 1}}, .load = 0.1, .count = 5})), "only"));
}

TEST(Pattern, AClosedLoopEndsOnLinksWhoseFramesRoundToNoTime) {
  Scenario scenario = ns3_scenario();
  scenario.topology = star(2, {.rate = {uint64_t{1} << 40}, .delay = 0ns}).value();
  const Results results =
      run(with(scenario, ClosedLoop{.request_bytes = 1, .reply_bytes = 1, .warm_up = 0us, .duration = 1us}));
  EXPECT_GT(metric(results, "goodput_gbps"), 0);
  EXPECT_LT(metric(results, "goodput_gbps"), 1100);
}

TEST(Pattern, IncastStaggersItsSenders) {
  const Results results =
      run_to_the_end(with(star_of(4), Incast{.destination = 2, .bytes = 1000, .start = 1ms, .stagger = 5us}));
  ASSERT_EQ(results.flows.size(), 3);
  EXPECT_EQ(results.flows[2].flow.source, 3);
  EXPECT_EQ(results.flows[2].flow.start, 1010us);
}

TEST(Pattern, APermutationUsesEachHostOnceEachWay) {
  const Results results = run_to_the_end(with(star_of(16), Permutation{{.bytes = kMegabyte}}));
  std::set<NodeId> destinations;
  for (const FlowResult& result : results.flows) {
    destinations.insert(result.flow.destination);
    // Each link also carries the 84 B acknowledgements of another flow.
    EXPECT_NEAR(microseconds(result.completion_time), 4 + 1000 * (kWireBytes + 84) * 80e-6, 1);
  }
  EXPECT_EQ(destinations.size(), 16);
}

TEST(Pattern, AllToAllJoinsEveryPair) {
  const Results results = run_to_the_end(with(star_of(6), AllToAll{{{0, 2, 3, 5}, 100'000}}));
  std::set<std::pair<NodeId, NodeId>> pairs;
  for (const FlowResult& result : results.flows) pairs.emplace(result.flow.source, result.flow.destination);
  EXPECT_EQ(pairs.size(), 12);
  EXPECT_EQ(port_toward(results, 6, 1).packets_sent, 0);
  EXPECT_EQ(port_toward(results, 6, 2).packets_sent, 2 * 300);
}

TEST(Pattern, AFlowOverTwoGibibytesIsSeveralRequests) {
  Scenario scenario = with(star_of(2), FlowList{{{0, 1, 5'000'000'000}}});
  scenario.transport.mtu = 50'000;
  const Results results = run_to_the_end(scenario);
  EXPECT_EQ(results.packets.sent, 2 * 100'000);
  EXPECT_NEAR(microseconds(results.flows[0].completion_time), 8 + 50'078 * 80e-6 * 100'000, 0.1);
}

TEST(ClosedLoop, OneClientWaitsARoundTripForEachRequest) {
  const auto latency = [](RequestKind kind) {
    const Results results =
        run(with(star_of(2), ClosedLoop{.kind = kind, .request_bytes = 500, .reply_bytes = 300}));
    EXPECT_NEAR(metric(results, "requests_per_second") * metric(results, "latency_mean_us"), 1e6, 5e3);
    return metric(results, "latency_p50_us");
  };
  EXPECT_NEAR(latency(RequestKind::kWrite), 4 + 2 * (594 + 84) * 80e-6, 0.002);
  EXPECT_NEAR(latency(RequestKind::kRead), 4 + 2 * (94 + 582) * 80e-6, 0.002);
  // Each SEND leaves behind the acknowledgement of the one before.
  EXPECT_NEAR(latency(RequestKind::kRpc), 4 + (2 * (578 + 378) + 2 * 84) * 80e-6, 0.002);
}

TEST(ClosedLoop, ManyClientsFillTheServersLink) {
  const Results results = run(with(star_of(9), ClosedLoop{.clients = 2440, .warm_up = 100us}));
  EXPECT_NEAR(metric(results, "requests_per_second"), 12.5e9 / 102, 1e5);
  EXPECT_NEAR(metric(results, "latency_p99_us"), 2440 * 102 * 80e-6, 0.1);
}

Results run_with_cache(ClosedLoop traffic, uint32_t concurrent_misses, Duration latency = 1us) {
  Scenario scenario = scenario_of(star(41, {.delay = 3us}));
  scenario.host_overrides[0] = {
      .context_cache = 300, .pcie_latency = latency, .concurrent_misses = concurrent_misses};
  traffic.warm_up = 6ms;
  traffic.duration = 3ms;
  return run(with(scenario, traffic));
}

TEST(HostModel, ContextsThatFitCostOneMissEach) {
  const Results results = run_with_cache({.clients = 300}, 1);
  EXPECT_EQ(metric(results, "context_misses"), 300);
  EXPECT_NEAR(metric(results, "requests_per_second"), 300 / 12.03e-6, 1e5);
}

TEST(HostModel, BeyondTheCacheEachRequestWaitsForPcie) {
  const auto rate = [](uint32_t concurrent_misses, Duration latency) {
    return metric(run_with_cache({.clients = 2440}, concurrent_misses, latency), "requests_per_second");
  };
  EXPECT_NEAR(rate(1, 1us), 1e6, 1e4);
  EXPECT_NEAR(rate(1, 500ns), 2e6, 2e4);
  EXPECT_NEAR(rate(8, 1us), 8e6, 8e4);
  EXPECT_NEAR(rate(64, 1us), 64e6, 64e4);
}

TEST(HostModel, AnRpcOfSinglePacketsCostsOneFetch) {
  const Results results = run_with_cache(
      {.clients = 760, .kind = RequestKind::kRpc, .request_bytes = 900, .reply_bytes = 900}, 1);
  // The acknowledgement of a reply and the next request arrive together, so they share a fetch.
  EXPECT_NEAR(metric(results, "requests_per_second"), 1e6, 2e4);
}

/// Requests a second with the StaR paper's framing.
double stateless_rate(ClosedLoop traffic, engine::StatelessMode mode) {
  Scenario scenario = scenario_of(star(41, {.delay = 3us}));
  scenario.framing = {.stateless_transport_bytes = 20, .gap_bytes = 0};
  scenario.host_overrides[0] = {.context_cache = 300};
  scenario.host_overrides[0].nic.stateless = mode;
  traffic.warm_up = 1ms;
  traffic.duration = 400us;
  const Results results = run(with(scenario, traffic));
  EXPECT_EQ(metric(results, "context_misses"), mode == engine::StatelessMode::kOn ? 0 : 300);
  EXPECT_TRUE(results.warnings.empty());
  return metric(results, "requests_per_second");
}

TEST(HostModel, AStatelessServerIsLimitedOnlyByItsLink) {
  EXPECT_NEAR(stateless_rate({.clients = 2440}, engine::StatelessMode::kOn), 12.5e9 / (46 + 20 + 8), 1e6);
  // 300 of the clients send the longer stateful header.
  EXPECT_NEAR(stateless_rate({.clients = 2440}, engine::StatelessMode::kAuto),
              12.5e9 / (74 + 8 * 300. / 2440), 1e6);
  const ClosedLoop calls{
      .clients = 760, .kind = RequestKind::kRpc, .request_bytes = 2800, .reply_bytes = 1400};
  EXPECT_NEAR(stateless_rate(calls, engine::StatelessMode::kOn), 3.6e6, 0.4e6);
}

TEST(HostModel, TheLeastRecentlyUsedContextGoes) {
  ContextCache cache({.context_cache = 2, .pcie_latency = 1ns, .concurrent_misses = 1});
  const auto wait = [&](uint32_t number, Picoseconds now) {
    return cache.touch(wire::Qpn{number}, now) - now;
  };
  EXPECT_EQ(wait(1, 0), 1000);
  EXPECT_EQ(wait(2, 0), 2000);
  EXPECT_EQ(wait(1, 400), 600);
  EXPECT_EQ(wait(3, 5000), 1000);
  EXPECT_EQ(wait(1, 9000), 0);
  EXPECT_EQ(wait(2, 9000), 1000);
}

/// Sends 3,000 real bytes from host 0 to host 1 through a program on switch 2.
class Relay final : public Workload {
 public:
  Result<> start(Cluster& cluster) override {
    std::array<engine::QueuePair*, 2> ends{};
    std::array<wire::Key, 2> keys{};
    for (const NodeId host : {0, 1}) {
      Machine& machine = cluster.machine(host);
      auto& queue = machine.make_completion_queue([this](const auto&) { done_ = true; });
      ends[host] = machine.nic()
                       .create_queue_pair({.send_completions = &queue,
                                           .receive_completions = &queue,
                                           .send_capacity = 1,
                                           .signal_all = true})
                       .value();
      keys[host] = machine.nic()
                       .register_region({.access = engine::kLocalWrite | engine::kRemoteWrite,
                                         .length = memory_[host].size(),
                                         .location = reinterpret_cast<uintptr_t>(memory_[host].data())})
                       .value();
      machine.watch_writes([this](const void*, size_t bytes) { written_ += bytes; });
    }
    for (const NodeId host : {0, 1}) {
      EXPECT_TRUE(cluster.machine(host).connect(*ends[host], {2, engine::Nic::number(*ends[1 - host])}));
    }
    cluster.install(2, [&cluster](wire::Packet packet) {
      const NodeId other = 1 - node_of(packet.path.source);
      packet.path.source = address_of(2);
      packet.path.destination = address_of(other);
      cluster.emit(2, packet);
    });
    const engine::Segment segment{0, 3000, keys[0]};
    return cluster.machine(0).nic().post_send(
        *ends[0], {.verb = engine::Verb::kWrite, .segments = {&segment, 1}, .remote_key = keys[1]}, {});
  }

  bool done() const override { return done_; }
  void report(Results& results) override {
    EXPECT_EQ(memory_[0], memory_[1]);
    results.metrics.push_back({"written", static_cast<double>(written_)});
  }

 private:
  std::array<std::string, 2> memory_{std::string(3000, 'x'), std::string(3000, '-')};
  size_t written_ = 0;
  bool done_ = false;
};

TEST(Workload, ASwitchProgramRelaysRealBytesWithoutDelay) {
  const Results relayed = run(with(star_of(2), CustomTraffic{[] { return std::make_unique<Relay>(); }}));
  EXPECT_EQ(metric(relayed, "written"), 3000);
  EXPECT_EQ(relayed.end_time, run(with(star_of(2), FlowList{{{0, 1, 3000}}})).end_time);
}

}  // namespace
}  // namespace verbena::sim
