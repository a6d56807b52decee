#pragma once

#include <cstdint>
#include <optional>

#include "core/engine/attributes.hpp"
#include "core/engine/congestion/config.hpp"
#include "sim/fabric/path_times.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// Turns a scenario's transport settings into what the engine is given for each connection.
class Transport {
 public:
  explicit Transport(Network& network) : network_(network), scenario_(network.scenario()) {}

  engine::NicConfig nic_config(NodeId host);
  engine::Attributes attributes(NodeId host, const Peer& peer) const;
  /// What a hello would have told.
  uint32_t features(const Peer& peer) const;
  engine::congestion::Context context(const engine::congestion::Config& config, const FlowKey& key,
                                      Rate line_rate);

 private:
  const PathSize& largest_path();
  uint64_t window_bytes(const engine::congestion::Needs& needs, const FlowKey& key);

  Network& network_;
  const Scenario& scenario_;
  std::optional<PathSize> largest_path_;
};

}  // namespace verbena::sim
