#include <algorithm>
#include <unordered_map>
#include "sim/fabric/balancing.hpp"

namespace verbena::sim {
namespace {

/// LetFlow (Vanini et al.): a flow that has been silent for the gap takes a new way, at random.
class Flowlets final : public HopChooser {
 public:
  Flowlets(const RoutingSettings& settings, Random random)
      : random_(random), gap_(to_picoseconds(settings.flowlet_gap)) {}

  Hop choose(std::span<const Hop> hops, std::span<const Port> /*ports*/, const FlowKey& key,
             Picoseconds now) override {
    if (flowlets_.size() >= sweep_at_) {
      std::erase_if(flowlets_, [now](const auto& entry) { return entry.second.ends_at <= now; });
      sweep_at_ = 2 * flowlets_.size() + kFewFlowlets;
    }
    Flowlet& flowlet = flowlets_[uint64_t{key.source} << 48 | uint64_t{key.destination} << 32 |
                                 uint64_t{key.source_port} << 16 | key.destination_port];
    if (now >= flowlet.ends_at || std::ranges::find(hops, flowlet.hop) == hops.end()) {
      flowlet.hop = hops[random_.below(hops.size())];
    }
    flowlet.ends_at = now + gap_;
    return flowlet.hop;
  }

 private:
  static constexpr size_t kFewFlowlets = 64;

  struct Flowlet {
    Hop hop;
    Picoseconds ends_at = 0;
  };

  Random random_;
  Picoseconds gap_;
  std::unordered_map<uint64_t, Flowlet> flowlets_;
  size_t sweep_at_ = kFewFlowlets;
};

}  // namespace

Balancing flowlet_balancing() { return {.name = "flowlet", .in_switch = make_policy<HopChooser, Flowlets>}; }

}  // namespace verbena::sim
