// NSCC, the sender's control of Ultra Ethernet: a window that follows marks and delay together, and falls to
// what the path delivers when that is little. The constants are those of uet-htsim.

#include <algorithm>

#include "core/engine/congestion/config.hpp"

namespace verbena::engine::congestion {
namespace {

struct NsccSettings {
  Duration target_delay{};  ///< Zero: the base round trip, or three quarters of it with trimming.
  double max_window = 1.5;  ///< Bandwidth-delay products.
  double gamma = 0.8;
  double delay_gain = 0.0125;
  bool quick_adapt = true;
  double quick_adapt_share = 0.125;  ///< Of the largest window. It acts if less than this gets through.

  std::vector<Key> keys() {
    return {key("target_delay", target_delay),
            key("max_window", max_window, 0.01, 1000),
            key("gamma", gamma),
            key("delay_gain", delay_gain),
            key("quick_adapt", quick_adapt),
            key("quick_adapt_share", quick_adapt_share)};
  }
};

/// Sizes are payload bytes, and times nanoseconds.
class Nscc final : public Controller {
 public:
  using Settings = NsccSettings;

  Nscc(const Config& /*config*/, const Settings& settings, const Context& context)
      : settings_(settings),
        mtu_(context.mtu),
        bytes_per_nanosecond_(as_double(context.line_rate) / 8e9 * mtu_ / (mtu_ + context.packet_overhead)),
        limit_(context.window_bytes),
        network_round_trip_(as_double(context.base_round_trip)),
        base_(network_round_trip_),
        target_(settings.target_delay != Duration{} ? as_double(settings.target_delay)
                                                    : network_round_trip_ * (context.trimming ? 0.75 : 1)),
        scale_(as_double(context.line_rate) * network_round_trip_ / (kReferenceRate * kReferenceRoundTrip)) {
    follows_delay_ = true;
    set_window(max_window());
  }

  void handle_feedback(const Feedback& feedback, Time now) override {
    const double bytes = as_double(feedback.delivered);
    achieved_ += bytes;
    since_adjustment_ += bytes;
    to_ignore_ -= bytes;
    const double delay = measure(feedback);
    if (adapt_quickly(feedback.marked, delay > 4 * target_, feedback.in_flight, now)) return;

    // A mark with little delay is left to the load balancer, and so is a delay without a mark.
    if (!feedback.marked) {
      delay < target_ ? increase_in_proportion(bytes, delay) : void(increase_ += 5 * mtu_ * scale_ * bytes);
    } else if (delay >= target_) {
      decrease(now);
    }
    const bool period_over = as_double(now - adjusted_at_) >= network_round_trip_;
    if (since_adjustment_ <= 8 * mtu_ && !period_over) return;
    set_window(bytes_ + increase_ / bytes_ + (period_over ? 0.15 * mtu_ * scale_ : 0));
    if (period_over) adjusted_at_ = now;
    increase_ = since_adjustment_ = 0;
  }

  void handle_notification(Time now) override { decrease(now); }

  void handle_loss(const Loss& loss, Time now) override {
    to_ignore_ -= as_double(loss.bytes);
    if (loss.trimmed) {
      add_delay(network_round_trip_);
      lost_ = true;
      if (adapt_quickly(true, true, loss.in_flight, now)) return;
    }
    set_window(std::max(bytes_ - as_double(loss.bytes), bytes_ / 2));
  }

  void handle_timeout(Time /*now*/) override { set_window(mtu_); }

 private:
  /// The gains are given for this path, and grow with the bandwidth-delay product.
  static constexpr double kReferenceRate = 100e9;
  static constexpr double kReferenceRoundTrip = 12'000;
  static constexpr double kEmptyQueues = 1000;

  double max_window() const {
    return limit_ != 0 ? as_double(limit_) : settings_.max_window * bytes_per_nanosecond_ * base_;
  }
  /// A packet may leave only if all of it fits.
  void set_window(double bytes) {
    bytes_ = std::max(std::min(bytes, max_window()), mtu_);
    window_ = static_cast<uint64_t>(bytes_ - mtu_) + 1;
  }

  void add_delay(double delay) { mean_delay_ += settings_.delay_gain * (delay - mean_delay_); }
  double measure(const Feedback& feedback) {
    if (feedback.round_trip == Duration{}) return mean_delay_;
    base_ = std::min(base_, as_double(feedback.round_trip));
    const double delay = as_double(feedback.round_trip) - base_;
    add_delay(!feedback.marked && delay > target_ ? base_ / 4 : delay);
    return delay;
  }

  /// True if the window has just been set to what got through, or if this mark is from before that.
  bool adapt_quickly(bool marked, bool severe, uint64_t in_flight, Time now) {
    if (!settings_.quick_adapt) return false;
    bool acts = marked && to_ignore_ > 0;
    if (!acts && now > period_end_) {
      acts = period_end_ != Time::min() && (severe || lost_) &&
             achieved_ < settings_.quick_adapt_share * max_window();
      if (acts) {
        set_window(achieved_);
        to_ignore_ = as_double(in_flight);
        lost_ = false;
      }
      achieved_ = 0;
      period_end_ = now + Duration(static_cast<int64_t>(base_ + target_));
    }
    if (acts) increase_ = since_adjustment_ = 0;
    return acts;
  }

  void increase_in_proportion(double bytes, double delay) {
    unqueued_ = delay < kEmptyQueues ? unqueued_ + bytes : 0;
    fast_ = delay < kEmptyQueues && (fast_ || unqueued_ > bytes_);
    if (fast_) return set_window(bytes_ + bytes * scale_ / 4);
    increase_ += 4 * mtu_ * scale_ * bytes * (target_ - delay) / kReferenceRoundTrip;
  }

  void decrease(Time now) {
    fast_ = false;
    unqueued_ = 0;
    if (mean_delay_ <= target_ || as_double(now - decreased_at_) <= base_) return;
    set_window(bytes_ * std::max(1 - settings_.gamma * (mean_delay_ - target_) / mean_delay_, 0.5));
    decreased_at_ = now;
  }

  const Settings& settings_;
  const double mtu_;
  const double bytes_per_nanosecond_;
  const uint64_t limit_;
  const double network_round_trip_;
  double base_;
  const double target_;
  const double scale_;
  double bytes_ = 0;  ///< The window.
  double mean_delay_ = 0;
  Time decreased_at_;

  double increase_ = 0;  ///< Times the window. It is gathered, and added every few packets.
  double since_adjustment_ = 0;
  Time adjusted_at_;
  double unqueued_ = 0;  ///< The bytes in a row that met no queue.
  bool fast_ = false;

  double achieved_ = 0;  ///< In the period of quick adapt.
  Time period_end_ = Time::min();
  double to_ignore_ = 0;
  bool lost_ = false;
};

}  // namespace

Algorithm nscc_algorithm() { return define<Nscc>("nscc", {.base_round_trip = true, .known_path = true}); }

}  // namespace verbena::engine::congestion
