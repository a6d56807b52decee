#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>
#include <string_view>

#include "core/base/random.hpp"
#include "sim/workloads/simulate.hpp"

// Small scenarios, and the checks that every run must pass. Links are 100 Gb/s and 1 us unless stated.
namespace verbena::sim {

using namespace std::chrono_literals;

inline constexpr uint64_t kMegabyte = 1'000'000;
/// What a full packet in the middle of a WRITE takes on a link: payload, 58 B of headers, and the gap.
inline constexpr double kWireBytes = 1078;

inline Scenario scenario_of(const Result<Topology>& topology, const std::string& algorithm = "none") {
  Scenario scenario;
  scenario.topology = topology.value();
  scenario.transport.congestion.algorithm = algorithm;
  return scenario;
}

inline Scenario star_of(uint32_t hosts, const std::string& algorithm = "none") {
  return scenario_of(star(hosts, {}), algorithm);
}

inline std::string any_control(Random& random) {
  const auto all = engine::congestion::algorithms();
  return std::string(all[random.below(all.size())].name);
}

inline Scenario with(Scenario scenario, Traffic traffic) {
  scenario.traffic.push_back(std::move(traffic));
  return scenario;
}

inline double microseconds(Duration duration) { return static_cast<double>(duration.count()) / 1000; }

/// Runs it, and checks that no packet came from nowhere or vanished, and that no flow beat an empty fabric.
inline Results run(const Scenario& scenario) {
  auto results = simulate(scenario);
  if (!results) throw std::runtime_error(results.error().message);
  const PacketTotals& packets = results->packets;
  EXPECT_EQ(packets.sent, packets.delivered + packets.lost_on_links + packets.lost_to_failures +
                              packets.dropped_buffer_full + packets.dropped_no_route + packets.in_flight);
  for (const FlowResult& flow : results->flows) {
    if (flow.outcome != Outcome::kFinished) continue;
    EXPECT_GE(flow.completion_time.count(), flow.standalone_time.count());
  }
  return std::move(*results);
}

inline size_t count_of(const Results& results, Outcome outcome) {
  return std::ranges::count(results.flows, outcome, &FlowResult::outcome);
}

/// The same, for a scenario whose flows must all finish.
inline Results run_to_the_end(const Scenario& scenario) {
  Results results = run(scenario);
  EXPECT_FALSE(results.flows.empty());
  EXPECT_EQ(count_of(results, Outcome::kFinished), results.flows.size());
  return results;
}

inline bool warns(const Results& results, std::string_view words) {
  return std::ranges::any_of(results.warnings,
                             [&](const std::string& text) { return text.find(words) != std::string::npos; });
}

inline const PortResult& port_toward(const Results& results, NodeId node, NodeId peer) {
  for (const PortResult& port : results.ports) {
    if (port.node == node && port.peer == peer) return port;
  }
  throw std::out_of_range("there is no such link");
}

}  // namespace verbena::sim
