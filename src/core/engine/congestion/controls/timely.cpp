// TIMELY (Mittal et al., SIGCOMM 2015): the rate follows the gradient of the round trip, once a round trip.

#include <utility>

#include "core/engine/congestion/rate_controller.hpp"

namespace verbena::engine::congestion {
namespace {

struct TimelySettings {
  double gain = 0.875;  ///< Alpha: the weight of the newest difference of round trips.
  double beta = 0.8;
  Duration low_threshold = std::chrono::microseconds(50);
  Duration high_threshold = std::chrono::microseconds(500);
  Duration min_round_trip = std::chrono::microseconds(20);  ///< Scales the gradient.
  Rate additive_increase = mbps(100);
  Rate hyper_increase = mbps(500);

  std::vector<Key> keys() {
    return {key("gain", gain),
            key("beta", beta),
            key("low_threshold", low_threshold, {}, high_threshold),
            key("high_threshold", high_threshold),
            key("min_round_trip", min_round_trip, Duration(1)),
            key("additive_increase", additive_increase),
            key("hyper_increase", hyper_increase)};
  }
};

class Timely final : public RateController<TimelySettings> {
 public:
  Timely(const Config& config, const Settings& settings, const Context& context)
      : RateController(config, settings, context) {
    follows_delay_ = true;
  }

  void handle_feedback(const Feedback& feedback, Time /*now*/) override {
    const Duration round_trip = feedback.round_trip;
    if (!rounds_.ended_by(feedback) || round_trip == Duration{}) return;
    if (std::exchange(notified_, false)) {
      cut(0.5);
    } else if (rounds_.started()) {
      adjust(round_trip);
    }
    rounds_.start_next(feedback);
    last_round_trip_ = round_trip;
  }

  void handle_notification(Time /*now*/) override { notified_ = true; }

 private:
  static constexpr uint64_t kIncreasesBeforeHyper = 5;

  void adjust(Duration round_trip) {
    difference_ += settings().gain * (as_double(round_trip - last_round_trip_) - difference_);
    if (round_trip > settings().high_threshold) {
      cut(1 - as_double(settings().high_threshold) / as_double(round_trip));
    } else if (round_trip >= settings().low_threshold && difference_ > 0) {
      cut(difference_ / as_double(settings().min_round_trip));
    } else {
      const bool hyper = increases_++ >= kIncreasesBeforeHyper;
      set_rate(rate() + as_double(hyper ? settings().hyper_increase : settings().additive_increase));
    }
  }

  void cut(double severity) {
    set_rate(rate() * (1 - settings().beta * severity));
    increases_ = 0;
  }

  RoundTrips rounds_;
  Duration last_round_trip_{0};
  double difference_ = 0;  ///< Between successive round trips, smoothed, in nanoseconds.
  uint64_t increases_ = 0;
  bool notified_ = false;
};

}  // namespace

Algorithm timely_algorithm() {
  constexpr uint32_t kTimeStampBytes = 8;
  return define<Timely>("timely", {.header_bytes = kTimeStampBytes});
}

}  // namespace verbena::engine::congestion
