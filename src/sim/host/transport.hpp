#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "core/engine/attributes.hpp"
#include "core/engine/congestion/controller.hpp"
#include "sim/fabric/path_times.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// Turns a scenario's transport settings into what the engine is given for each connection.
class Transport {
 public:
  explicit Transport(Network& network) : network_(network), scenario_(network.scenario()) {}

  engine::NicConfig nic_config(NodeId host) const;
  engine::Attributes attributes(NodeId host, const Peer& peer) const;
  /// What a hello would have told.
  uint32_t features(const Peer& peer) const;
  std::unique_ptr<engine::congestion::Controller> make_controller(const FlowKey& key, Rate line_rate);
  engine::congestion::Context context(const FlowKey& key, Rate line_rate);

 private:
  const PathSize& largest_path();
  uint64_t window_bytes(const FlowKey& key);

  Network& network_;
  const Scenario& scenario_;
  std::optional<PathSize> largest_path_;
};

}  // namespace verbena::sim
