// DCQCN (Zhu et al., SIGCOMM 2015) in the form that Mellanox NICs run: three timers and no byte counter.

#include <cmath>

#include "core/engine/congestion/rate_controller.hpp"

namespace verbena::engine::congestion {
namespace {

struct DcqcnSettings {
  double gain = 1.0 / 256;  ///< g: the weight of the newest interval in alpha.
  Duration alpha_interval = std::chrono::microseconds(1);
  Duration decrease_interval = std::chrono::microseconds(4);
  Duration increase_interval = std::chrono::microseconds(300);
  uint32_t fast_recovery_steps = 1;
  Rate additive_increase = mbps(20);
  Rate hyper_increase = mbps(200);
  /// Every cut sets the target rate, not only the first one after an increase.
  bool clamp_target_rate = false;

  std::vector<Key> keys() {
    return {key("gain", gain),
            key("alpha_interval", alpha_interval, Duration(1)),
            key("decrease_interval", decrease_interval, Duration(1)),
            key("increase_interval", increase_interval, Duration(1)),
            key("fast_recovery_steps", fast_recovery_steps),
            key("additive_increase", additive_increase),
            key("hyper_increase", hyper_increase),
            key("clamp_target_rate", clamp_target_rate)};
  }
};

/// The timers start at the first notification. Each is a time that catch_up() compares with the present.
class Dcqcn final : public RateController<DcqcnSettings> {
 public:
  using RateController::RateController;

  void handle_sent(const Transmission& sent, Time now) override {
    catch_up(now);
    RateController::handle_sent(sent, now);
  }

  void handle_feedback(const Feedback& feedback, Time now) override {
    catch_up(now);
    if (feedback.marked) handle_notification(now);
  }

  void handle_notification(Time now) override {
    catch_up(now);
    if (next_alpha_update_ == kNever) {
      next_alpha_update_ = now + settings().alpha_interval;
      // One nanosecond late, so that a cut sees the alpha of the same instant.
      decrease_origin_ = now + Duration(1);
    } else {
      update_alpha(now);
      notified_since_alpha_update_ = true;
    }
    if (next_decrease_ != kNever) return;
    const Duration interval = settings().decrease_interval;
    next_decrease_ =
        decrease_origin_ + (std::max(now - decrease_origin_, Duration(0)) / interval + 1) * interval;
  }

 private:
  void catch_up(Time now) {
    while (std::min(next_decrease_, next_increase_) <= now) [[unlikely]] {
        if (next_increase_ <= next_decrease_) {
          increase();
        } else {
          decrease();
        }
      }
  }

  void update_alpha(Time now) {
    if (now < next_alpha_update_) return;
    const double keep = 1 - settings().gain;
    const int64_t quiet_intervals = (now - next_alpha_update_) / settings().alpha_interval;
    alpha_ = keep * alpha_ + (notified_since_alpha_update_ ? settings().gain : 0);
    if (quiet_intervals > 0) alpha_ *= std::pow(keep, static_cast<double>(quiet_intervals));
    notified_since_alpha_update_ = false;
    next_alpha_update_ += (quiet_intervals + 1) * settings().alpha_interval;
  }

  void decrease() {
    update_alpha(next_decrease_);
    if (settings().clamp_target_rate || increases_ > 0) target_rate_ = rate();
    set_rate(rate() * (1 - alpha_ / 2));
    increases_ = 0;
    next_increase_ = next_decrease_ + settings().increase_interval;
    next_decrease_ = kNever;
  }

  void increase() {
    const bool hyper = increases_ > settings().fast_recovery_steps;
    if (increases_ >= settings().fast_recovery_steps) {
      const Rate step = hyper ? settings().hyper_increase : settings().additive_increase;
      target_rate_ = bounded(target_rate_ + as_double(step));
    }
    const double before = rate();
    set_rate((before + target_rate_) / 2);
    ++increases_;
    // Once the rate has settled, only a cut can change it, and that starts the timer again.
    next_increase_ = hyper && rate() == before ? kNever : next_increase_ + settings().increase_interval;
  }

  Time next_decrease_ = kNever;  ///< Set only while a notification waits for its cut.
  Time next_increase_ = kNever;
  Time next_alpha_update_ = kNever;
  Time decrease_origin_{};
  double alpha_ = 1;
  double target_rate_ = line_rate();
  uint64_t increases_ = 0;  ///< Since the last cut.
  bool notified_since_alpha_update_ = false;
};

}  // namespace

Algorithm dcqcn_algorithm() { return define<Dcqcn>("dcqcn"); }

}  // namespace verbena::engine::congestion
