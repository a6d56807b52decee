#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "sim/fabric/arrival_order.hpp"
#include "sim/fabric/balancing.hpp"
#include "sim/fabric/best_paths.hpp"
#include "sim/fabric/buffer_plan.hpp"
#include "sim/fabric/changes.hpp"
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
  BestPaths& best_paths() { return best_paths_; }
  const Balancing& balancing() const { return balancing_; }
  /// For one instance of a balancing policy.
  Random make_policy_random() { return Random(policy_seeds_.next()); }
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

  /// Carries out the next of the scenario's changes_of().
  void apply(const Change& change);
  /// Fills in the packets, ports and pauses, and adds warnings.
  void report(Results& results);

 private:
  void change_links(const Change& change);
  void change_routes(const Change& change);
  /// Has each port of the host pause all priorities or none, as its storms have it.
  void send_storm_pauses(NodeId host);

  const Scenario& scenario_;
  Scheduler scheduler_;
  Frames frames_;
  Links links_;
  Routes routes_;
  BestPaths best_paths_;
  const Balancing& balancing_;
  BufferPlan buffer_plan_;
  std::optional<QueueSampler> queue_sampler_;
  ArrivalOrder arrival_order_;
  Random marking_random_;
  Random policy_seeds_;
  std::map<NodeId, uint32_t> storms_;              ///< How many are in force at each host.
  std::vector<std::unique_ptr<Switch>> switches_;  ///< By node; null for a host.
};

}  // namespace verbena::sim
