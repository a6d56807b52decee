// HPCC (Li et al., SIGCOMM 2019): switches report their load in each packet, and the sender scales its rate
// to hold the busiest link just under full.

#include <array>
#include <optional>

#include "core/engine/congestion/rate_controller.hpp"
#include "core/wire/telemetry.hpp"

namespace verbena::engine::congestion {
namespace {

using wire::Telemetry;

struct HpccSettings {
  double target_utilisation = 0.95;  ///< Eta.
  Rate additive_increase = mbps(40);
  /// The round trips of additive increase before a multiplicative one.
  uint32_t max_stage = 0;
  bool fast_react = true;        ///< React to every acknowledgement, not once a round trip.
  bool rate_per_hop = false;     ///< Keep a rate for each hop, and send at the lowest.
  bool sample_feedback = false;  ///< Between round trips, ignore hops with an empty queue.

  std::vector<Key> keys() {
    return {key("target_utilisation", target_utilisation, 0.01, 10),
            key("additive_increase", additive_increase),
            key("max_stage", max_stage),
            key("fast_react", fast_react),
            key("rate_per_hop", rate_per_hop),
            key("sample_feedback", sample_feedback)};
  }
};

class Hpcc final : public RateController<HpccSettings> {
 public:
  Hpcc(const Config& config, const Settings& settings, const Context& context)
      : RateController(config, settings, context) {
    estimates_.fill({.reference_rate = line_rate()});
    const double window = static_cast<double>(context.window_bytes);
    drain_time_ = window > 0 ? window * 8e9 / line_rate() : as_double(context.base_round_trip);
  }

  void handle_feedback(const Feedback& feedback, Time /*now*/) override {
    const Telemetry* telemetry = feedback.telemetry;
    if (telemetry == nullptr || telemetry->hop_count == 0) return;
    const bool new_round = rounds_.ended_by(feedback);
    if (!new_round && !settings().fast_react) return;

    if (!rounds_.started() || !same_path(*telemetry)) {
      last_ = *telemetry;
    } else if (settings().rate_per_hop) {
      react_to_each_hop(*telemetry, new_round);
    } else {
      react_to_busiest_hop(*telemetry, new_round);
    }
    if (new_round) rounds_.start_next(feedback);
  }

 private:
  /// A link's sending rate plus the rate that would drain its queue, over its capacity.
  struct Load {
    double utilisation = 0;
    double nanoseconds = 0;  ///< That it was measured over.
  };

  struct Estimate {
    double utilisation = 1;
    double reference_rate = 0;  ///< Changes once a round trip, so that one queue is not answered twice.
    uint32_t stage = 0;
  };

  /// After a change of route the counters are other ports', and their differences mean nothing.
  bool same_path(const Telemetry& telemetry) const {
    if (telemetry.hop_count != last_.hop_count) return false;
    for (uint32_t hop = 0; hop < telemetry.hop_count; ++hop) {
      if (telemetry.hops[hop].bytes_sent < last_.hops[hop].bytes_sent) return false;
    }
    return true;
  }

  std::optional<Load> measure(const Telemetry::Hop& hop, Telemetry::Hop& last, bool new_round) const {
    if (settings().sample_feedback && !new_round && hop.queue_bytes == 0) return std::nullopt;
    if (hop.time <= last.time) return std::nullopt;
    const double elapsed = as_double(hop.time - last.time);
    const auto sent = static_cast<double>(hop.bytes_sent - last.bytes_sent);
    const auto queue = static_cast<double>(std::min(hop.queue_bytes, last.queue_bytes));
    last = hop;
    return Load{(sent * drain_time_ + queue * elapsed) * 8e9 / (elapsed * drain_time_ * as_double(hop.rate)),
                elapsed};
  }

  /// The rate that this load calls for.
  double update(Estimate& estimate, const Load& load, bool new_round) const {
    const double weight = std::min(1.0, load.nanoseconds / as_double(context().base_round_trip));
    estimate.utilisation += weight * (load.utilisation - estimate.utilisation);

    const bool scale =
        estimate.utilisation >= settings().target_utilisation || estimate.stage >= settings().max_stage;
    const double factor = scale ? settings().target_utilisation / estimate.utilisation : 1;
    const double wanted = bounded(estimate.reference_rate * factor + as_double(settings().additive_increase));
    if (new_round) {
      estimate.reference_rate = wanted;
      estimate.stage = scale ? 0 : estimate.stage + 1;
    }
    return wanted;
  }

  void react_to_busiest_hop(const Telemetry& telemetry, bool new_round) {
    std::optional<Load> busiest;
    for (uint32_t hop = 0; hop < telemetry.hop_count; ++hop) {
      const auto load = measure(telemetry.hops[hop], last_.hops[hop], new_round);
      if (load && (!busiest || load->utilisation > busiest->utilisation)) busiest = load;
    }
    if (busiest) set_rate_at_once(update(estimates_[0], *busiest, new_round));
  }

  void react_to_each_hop(const Telemetry& telemetry, bool new_round) {
    double lowest = line_rate();
    bool measured = false;
    for (uint32_t hop = 0; hop < telemetry.hop_count; ++hop) {
      const auto load = measure(telemetry.hops[hop], last_.hops[hop], new_round);
      Estimate& estimate = estimates_[hop];
      lowest = std::min(lowest, load ? update(estimate, *load, new_round) : estimate.reference_rate);
      measured |= load.has_value();
    }
    if (measured) set_rate_at_once(lowest);
  }

  RoundTrips rounds_;
  double drain_time_ = 0;  ///< T, in nanoseconds: how long a full window takes at the line rate.
  Telemetry last_;
  std::array<Estimate, Telemetry::kMaxHops> estimates_;
};

}  // namespace

Algorithm hpcc_algorithm() {
  constexpr uint32_t kFiveHopsAndACount = 5 * 8 + 2;
  return define<Hpcc>("hpcc", {.base_round_trip = true,
                               .known_path = true,
                               .telemetry = true,
                               .header_bytes = kFiveHopsAndACount,
                               .window = true});
}

}  // namespace verbena::engine::congestion
