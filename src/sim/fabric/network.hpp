#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sim/fabric/arrival_order.hpp"
#include "sim/fabric/buffer_plan.hpp"
#include "sim/fabric/links.hpp"
#include "sim/fabric/queue_sampler.hpp"
#include "sim/fabric/routes.hpp"
#include "sim/fabric/scheduler.hpp"
#include "sim/fabric/switch.hpp"

namespace verbena::sim {

/// Everything between the hosts. It builds and holds the parts, and carries out what concerns them all.
class Network {
 public:
  Network(const Scenario& scenario, EventQueue& events);

  const Scenario& scenario() const { return scenario_; }
  Scheduler& scheduler() { return scheduler_; }
  Frames& frames() { return frames_; }
  Links& links() { return links_; }
  Routes& routes() { return routes_; }
  const Routes& routes() const { return routes_; }
  Switch& switch_at(NodeId node) const { return *switches_[node]; }

  Picoseconds now() const { return scheduler_.now(); }
  const FrameSizes& sizes() const { return frames_.sizes(); }
  const PacketTotals& totals() const { return frames_.totals(); }
  std::span<const Port> ports() const { return links_.ports(); }
  Port& port(PortId id) { return links_.ports()[id]; }

  // What the switches share.
  BufferPlan& buffer_plan() { return buffer_plan_; }
  std::optional<QueueSampler>& queue_sampler() { return queue_sampler_; }
  ArrivalOrder& arrival_order() { return arrival_order_; }
  Random& marking_random() { return marking_random_; }

  /// Carries out the scenario's next failure or repair.
  void set_failed(NodeId a, NodeId b, bool failed);
  /// Fills in the packets, ports and pauses, and adds warnings.
  void report(Results& results);

 private:
  void recompute_routes();

  const Scenario& scenario_;
  Scheduler scheduler_;
  Frames frames_;
  Links links_;
  Routes routes_;
  BufferPlan buffer_plan_;
  std::optional<QueueSampler> queue_sampler_;
  ArrivalOrder arrival_order_;
  Random marking_random_;
  std::vector<std::unique_ptr<Switch>> switches_;  ///< By node; null for a host.
};

}  // namespace verbena::sim
