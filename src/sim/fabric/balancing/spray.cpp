#include "sim/fabric/balancing.hpp"

namespace verbena::sim {
namespace {

/// Oblivious spraying: uses each entropy once, and starts each round at a random one.
class Spray final : public EntropySource {
 public:
  Spray(const RoutingSettings& settings, Random random) : random_(random), count_(settings.entropies) {}

  uint16_t next(Time /*now*/) override {
    if (left_ == 0) {
      left_ = count_;
      first_ = random_.below(count_);
    }
    return (first_ + --left_) % count_;
  }

 private:
  Random random_;
  uint32_t count_;
  uint32_t first_ = 0;
  uint32_t left_ = 0;
};

}  // namespace

Balancing spray_balancing() { return {.name = "spray", .at_host = make_policy<EntropySource, Spray>}; }

}  // namespace verbena::sim
