#include "sim/workloads/flow_runner.hpp"
#include "sim/workloads/patterns.hpp"
#include "sim/workloads/simulation.hpp"

namespace verbena::sim {
namespace {

/// Flow s x n + i is host i's step s.
std::vector<Flow> ring_flows(const std::vector<NodeId>& ring, const RingAllReduce& traffic) {
  const size_t size = ring.size();
  const uint64_t chunk = (traffic.bytes + size - 1) / size;
  std::vector<Flow> flows;
  for (size_t index = 0; index < 2 * (size - 1) * size; ++index) {
    flows.push_back({ring[index % size], ring[(index + 1) % size], chunk, traffic.start, traffic.priority});
  }
  return flows;
}

class AllReduce final : public FlowRunner {
 public:
  AllReduce(Simulation& simulation, uint32_t index, const RingAllReduce& traffic,
            const std::vector<NodeId>& ring)
      : FlowRunner(simulation, index, ring_flows(ring, traffic)),
        traffic_(traffic),
        size_(ring.size()),
        unfinished_(2 * (size_ - 1) * size_) {
    announce_arrivals();
  }

  Result<> start(Cluster& cluster) override {
    cluster.at(Time(traffic_.start), [this] {
      for (size_t index = 0; index < size_; ++index) launch(index);
    });
    return {};
  }

  void report(Results& results) override {
    FlowRunner::report(results);
    if (unfinished_ != 0) return;
    const auto nanoseconds = static_cast<double>((end_ - Time(traffic_.start)).count());
    const double bits_per_host =
        16 * static_cast<double>(traffic_.bytes * (size_ - 1)) / static_cast<double>(size_);
    results.metrics.push_back({"all_reduce_time_us", nanoseconds / 1000});
    results.metrics.push_back({"all_reduce_bus_gbps", bits_per_host / nanoseconds});
  }

 private:
  void handle_arrived(size_t index) override {
    --unfinished_;
    end_ = simulation().now();
    const size_t step = index / size_ + 1;
    if (step < 2 * (size_ - 1)) launch(step * size_ + (index + 1) % size_);
  }

  const RingAllReduce& traffic_;
  size_t size_;
  size_t unfinished_;
  Time end_{};
};

}  // namespace

std::unique_ptr<Workload> make_all_reduce(Simulation& simulation, uint32_t index,
                                          const RingAllReduce& traffic) {
  return std::make_unique<AllReduce>(simulation, index, traffic,
                                     hosts_or_all(simulation.scenario().topology, traffic.hosts));
}

}  // namespace verbena::sim
