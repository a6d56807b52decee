#include <algorithm>
#include <array>
#include "sim/fabric/balancing.hpp"

namespace verbena::sim {
namespace {

/// Recycled entropy packet spraying (Bonato et al.): a packet that arrived unmarked lends its entropy to one
/// later packet, and a packet that finds none explores a random one. After a loss it freezes: it explores
/// nothing, since a link may be down, and goes round the entropies that last worked.
class Reps final : public EntropySource {
 public:
  Reps(const RoutingSettings& settings, Random random) : settings_(settings), random_(random) {}

  uint16_t next(Time now) override {
    if (fresh_ != 0) return recent_[(added_ - fresh_--) % kRecent];
    if (now < frozen_until_ && added_ != 0) return recent_[reused_++ % std::min<uint64_t>(added_, kRecent)];
    return random_.below(settings_.entropies);
  }

  void handle_answer(uint16_t entropy, bool congested, Time /*now*/) override {
    if (congested) return;
    recent_[added_++ % kRecent] = entropy;
    fresh_ = std::min(fresh_ + 1, kRecent);
  }

  void handle_timeout(Time now) override {
    if (now >= frozen_until_) frozen_until_ = now + settings_.freeze;
  }

 private:
  static constexpr uint32_t kRecent = 8;

  const RoutingSettings& settings_;
  Random random_;
  std::array<uint16_t, kRecent> recent_{};
  uint64_t added_ = 0;
  uint32_t fresh_ = 0;  ///< The newest of `recent_`, which have not been lent yet.
  uint32_t reused_ = 0;
  Time frozen_until_{};
};

}  // namespace

Balancing reps_balancing() { return {.name = "reps", .at_host = make_policy<EntropySource, Reps>}; }

}  // namespace verbena::sim
