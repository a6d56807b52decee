#pragma once

#include "core/base/ring.hpp"
#include "sim/workloads/channels/messenger.hpp"

namespace verbena::sim {

/// A server's cores. How long a request takes follows from where its lines are when a core reads them.
class Handler {
 public:
  Handler(Cluster& cluster, const HandlerSettings& settings, std::function<void(const Request&)> done)
      : cluster_(cluster),
        work_(settings.work),
        memory_(settings.memory, cluster.make_random().next()),
        idle_cores_(settings.cores),
        done_(std::move(done)) {}

  MemorySystem& memory() { return memory_; }
  /// Over about the last 16 requests.
  double recent_miss_rate() const { return recent_miss_rate_; }
  uint64_t unhandled_bytes() const { return unhandled_bytes_; }

  void add(const Request& request) {
    unhandled_bytes_ += request.size;
    waiting_.push_back(request);
    start_next();
  }

 private:
  void start_next() {
    if (idle_cores_ == 0 || waiting_.empty()) return;
    const Request request = waiting_.front();
    waiting_.pop_front();
    --idle_cores_;
    cluster_.at(cluster_.now() + work_ + read(request), [this, request] {
      ++idle_cores_;
      unhandled_bytes_ -= request.size;
      done_(request);
      start_next();
    });
  }

  Duration read(const Request& request) {
    const uint64_t reads = memory_.reads();
    const uint64_t misses = memory_.misses();
    const Duration time = memory_.read(request.address, request.size, cluster_.now());
    const double miss_rate = static_cast<double>(memory_.misses() - misses) /
                             static_cast<double>(std::max<uint64_t>(memory_.reads() - reads, 1));
    recent_miss_rate_ += (miss_rate - recent_miss_rate_) / 16;
    return time;
  }

  Cluster& cluster_;
  Duration work_;
  MemorySystem memory_;
  uint32_t idle_cores_;
  std::function<void(const Request&)> done_;
  Ring<Request> waiting_;
  uint64_t unhandled_bytes_ = 0;
  double recent_miss_rate_ = 0;
};

}  // namespace verbena::sim
