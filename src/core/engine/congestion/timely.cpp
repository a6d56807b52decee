// TIMELY (Mittal et al., SIGCOMM 2015): the rate follows the gradient of the round trip, once a round trip.

#include "core/engine/congestion/rate_controller.hpp"

namespace verbena::engine::congestion {
namespace {

class Timely final : public RateController {
 public:
  using RateController::RateController;

  void handle_feedback(const Feedback& feedback, Time now) override {
    if (!rounds_.ended_by(feedback)) return;
    const Duration round_trip = now - feedback.packet.sent_at;
    if (rounds_.started()) adjust(round_trip);
    rounds_.start_next(feedback);
    last_round_trip_ = round_trip;
  }

 private:
  static constexpr uint64_t kIncreasesBeforeHyper = 5;

  void adjust(Duration round_trip) {
    const TimelyConfig& settings = config().timely;
    difference_ += settings.gain * (as_double(round_trip - last_round_trip_) - difference_);
    if (round_trip > settings.high_threshold) {
      cut(1 - as_double(settings.high_threshold) / as_double(round_trip));
    } else if (round_trip >= settings.low_threshold && difference_ > 0) {
      cut(difference_ / as_double(settings.min_round_trip));
    } else {
      const bool hyper = increases_++ >= kIncreasesBeforeHyper;
      set_rate(rate() + as_double(hyper ? settings.hyper_increase : settings.additive_increase));
    }
  }

  void cut(double severity) {
    set_rate(rate() * (1 - config().timely.beta * severity));
    increases_ = 0;
  }

  RoundTrips rounds_;
  Duration last_round_trip_{0};
  double difference_ = 0;  ///< Between successive round trips, smoothed, in nanoseconds.
  uint64_t increases_ = 0;
};

}  // namespace

std::unique_ptr<Controller> make_timely(const Config& config, const Connection& connection) {
  return std::make_unique<Timely>(config, connection);
}

}  // namespace verbena::engine::congestion
