#pragma once

#include <optional>
#include <span>
#include <string>

#include "sim/fabric/frame_sizes.hpp"
#include "sim/fabric/routes.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// Sets each port's thresholds, divides each switch's buffer, and warns where the headroom is too small.
class BufferPlan {
 public:
  BufferPlan(const Scenario& scenario, std::span<Port> ports, const Routes& routes, const FrameSizes& sizes,
             std::optional<uint64_t> queue_limit);

  /// Once for each switch.
  SharedBuffer divide_buffer(NodeId node);
  /// A packet came in by this port, and found its headroom full.
  void note_overflow(const Port& entry) { first_overflow_ = first_overflow_.value_or(entry.id); }
  /// Adds the warnings. The results' packets must be filled in.
  void report(Results& results) const;

 private:
  const Scenario& scenario_;
  std::span<Port> ports_;
  const Routes& routes_;
  const FrameSizes& sizes_;
  std::string shortage_;  ///< The warning about the first switch whose buffer cannot hold its headroom.
  std::optional<PortId> first_overflow_;
};

}  // namespace verbena::sim
