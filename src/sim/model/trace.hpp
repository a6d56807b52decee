#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>
#include "sim/model/topology.hpp"

namespace verbena::sim {

/// Each of the two traces ends when it has this many samples.
inline constexpr size_t kMaxTraceSamples = 2'000'000;

/// What is sampled at each multiple of the interval. Tracing changes no result.
struct TraceSettings {
  static constexpr uint64_t kLastFlow = UINT64_MAX;

  /// The first and the last of each range, as indices in Results::flows.
  std::vector<std::pair<uint64_t, uint64_t>> flows;
  std::vector<uint32_t> ports;  ///< Link i has the port 2i at its node `a`, and 2i + 1 at `b`.
  Duration interval = std::chrono::microseconds(5);

  bool has_flow(uint64_t index) const {
    return std::ranges::any_of(flows,
                               [&](auto range) { return range.first <= index && index <= range.second; });
  }
};

/// A pcap file of all that crosses the links between two nodes, in both directions.
struct LinkCapture {
  NodeId a = 0;
  NodeId b = 0;
  std::function<void(std::string_view bytes)> write;
};

}  // namespace verbena::sim
