#include <algorithm>
#include <limits>
#include <unordered_map>
#include "sim/fabric/balancing.hpp"

namespace verbena::sim {
namespace {

/// Sends each packet by the port that will be free soonest. With `routing.samples` it is DRILL (Ghorbani et
/// al.), and looks only at that many random ports and its last choice toward the destination.
class Adaptive final : public HopChooser {
 public:
  Adaptive(const RoutingSettings& settings, Random random) : random_(random), samples_(settings.samples) {}

  Hop choose(std::span<const Hop> hops, std::span<const Port> ports, const FlowKey& key,
             Picoseconds now) override {
    if (samples_ == 0 || samples_ >= hops.size()) return best_of(hops, ports, now);
    sampled_.assign(hops.begin(), hops.end());
    for (size_t index = 0; index < samples_; ++index) {
      std::swap(sampled_[index], sampled_[index + random_.below(hops.size() - index)]);
    }
    sampled_.resize(samples_);
    Hop& last = last_toward_[key.destination];
    if (std::ranges::find(hops, last) != hops.end()) sampled_.push_back(last);
    return last = best_of(sampled_, ports, now);
  }

 private:
  /// In picoseconds. A switch sees that its own link is down before the routes do.
  static double wait_at(const Port& port, Picoseconds now) {
    if (!port.up()) return std::numeric_limits<double>::infinity();
    return static_cast<double>(std::max(port.free_at, now) - now) +
           port.rate.nanoseconds_for(port.queued_bytes) * kNanosecond;
  }

  /// Each of the equally good has the same chance.
  Hop best_of(std::span<const Hop> hops, std::span<const Port> ports, Picoseconds now) {
    Hop best;
    double least = std::numeric_limits<double>::infinity();
    uint32_t ties = 0;
    for (const Hop& hop : hops) {
      const double wait = wait_at(ports[hop.port], now);
      if (wait > least) continue;
      ties = wait < least ? 1 : ties + 1;
      least = wait;
      if (random_.below(ties) == 0) best = hop;
    }
    return best;
  }

  Random random_;
  uint32_t samples_;
  std::vector<Hop> sampled_;
  std::unordered_map<NodeId, Hop> last_toward_;
};

}  // namespace

Balancing adaptive_balancing() {
  return {.name = "adaptive", .in_switch = make_policy<HopChooser, Adaptive>};
}

}  // namespace verbena::sim
