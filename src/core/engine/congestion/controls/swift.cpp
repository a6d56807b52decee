// Swift (Kumar et al., SIGCOMM 2020): a window that grows by a packet each round trip, and shrinks in
// proportion to the delay above a target. Below one packet, the window becomes a gap between packets.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/engine/congestion/config.hpp"

namespace verbena::engine::congestion {
namespace {

struct SwiftSettings {
  Duration target_delay = std::chrono::microseconds(10);  ///< Above the shortest round trip.
  double flow_scaling = 10;      ///< How many more of those the smallest windows may cause.
  double additive_increase = 1;  ///< Packets a round trip.
  double beta = 0.8;
  double max_decrease = 0.5;
  double min_window = 0.01;  ///< Packets.
  Duration host_jitter{};

  std::vector<Key> keys() {
    return {key("target_delay", target_delay, Duration(1)),
            key("flow_scaling", flow_scaling, 0, 1000),
            key("additive_increase", additive_increase, 0.001, 1000),
            key("beta", beta),
            key("max_decrease", max_decrease, 0, 0.99),
            key("min_window", min_window, 0.0001, 1000),
            key("host_jitter", host_jitter, {}, std::chrono::seconds(1))};
  }
};

/// The paper's hosts have clocks in their NICs, which keep their own delays out of the measure, and they know
/// their paths. For hosts that have neither, this estimates what Swift needs. Times are nanoseconds.
class PathEstimate {
 public:
  struct Round {
    double least = INFINITY;
    double peak_flight = 0;  ///< Packets.
    double peak_burst = 0;   ///< The most packets that arrived within the hosts' jitter.
  };

  explicit PathEstimate(Duration jitter) : jitter_(jitter) {}

  bool known() const { return least_ != INFINITY; }
  double latest() const { return latest_; }
  double least() const { return least_; }
  /// With jitter, the shortest round trip of late. A flow that joins a standing queue cannot know a shorter
  /// one, so flows share a link fairly only if all forget.
  double base() const { return jitter_ == Duration{} ? least_ : std::min(period_least_, last_period_least_); }
  /// The round trip that a queue is to blame for. A host that stalls delays one window, and a queue every
  /// one.
  double queued() const { return jitter_ == Duration{} ? latest_ : std::min(latest_, last_round_.least); }
  const Round& last_round() const { return last_round_; }
  double peak_flight() const { return std::max(round_.peak_flight, last_round_.peak_flight); }
  /// Whether most of what was in flight arrived at once. Then it waited for a host, and not in a queue.
  bool waits_for_hosts() const {
    return jitter_ != Duration{} &&
           std::max(round_.peak_burst, last_round_.peak_burst) >= peak_flight() * 3 / 4;
  }

  /// True if a period of base() has ended.
  bool add_round_trip(Duration sample, Time now) {
    latest_ = as_double(sample);
    least_ = std::min(least_, latest_);
    round_.least = std::min(round_.least, latest_);
    const bool ended = as_double(now - period_began_) >= std::max({kLeastPeriod, 32 * least_, 4 * latest_});
    if (ended) {
      period_began_ = now;
      last_period_least_ = std::exchange(period_least_, INFINITY);
    }
    period_least_ = std::min(period_least_, latest_);
    return ended && last_period_least_ != INFINITY;
  }
  void add_arrivals(double packets, double in_flight, Time now) {
    round_.peak_flight = std::max(round_.peak_flight, in_flight + packets);
    if (now - burst_began_ >= jitter_) {
      burst_began_ = now;
      burst_ = 0;
    }
    burst_ += packets;
    round_.peak_burst = std::max(round_.peak_burst, burst_);
  }
  void end_round() { last_round_ = std::exchange(round_, {}); }

 private:
  static constexpr double kLeastPeriod = 100e6;

  const Duration jitter_;
  double latest_ = 0;
  double least_ = INFINITY;
  double period_least_ = INFINITY;
  double last_period_least_ = INFINITY;
  Time period_began_;
  Round round_;
  Round last_round_;
  Time burst_began_;
  double burst_ = 0;
};

/// Without jitter it is the paper's. docs/reference/congestion-control.md gives the rules that jitter adds.
class Swift final : public Controller {
 public:
  using Settings = SwiftSettings;

  Swift(const Config& /*config*/, const Settings& settings, const Context& context)
      : settings_(settings),
        mtu_(context.mtu),
        jitter_(as_double(std::max(settings.host_jitter, context.host_jitter))),
        most_(context.window_bytes != 0 ? as_double(context.window_bytes) / mtu_ : kMaxWindow),
        path_(std::max(settings.host_jitter, context.host_jitter)) {
    follows_delay_ = true;
    const double holds = as_double(context.line_rate) / 8e9 * as_double(context.base_round_trip) / mtu_;
    starting_ = holds == 0;
    set_window(starting_ ? kInitialWindow : holds);
  }

  void handle_sent(const Transmission& sent, Time now) override {
    if (packets_ >= 1 || !path_.known()) return;
    const double round_trip = std::min(path_.latest(), path_.base() + target());
    release_time_ =
        now + Duration(static_cast<int64_t>(round_trip * as_double(sent.bytes) / mtu_ / packets_));
  }

  void handle_feedback(const Feedback& feedback, Time now) override {
    const double arrived = as_double(feedback.delivered) / mtu_;
    if (arrived > 0) timeouts_ = 0;
    loss_share_ *= std::max(0.0, 1 - arrived / kLossHorizon);
    path_.add_arrivals(arrived, as_double(feedback.in_flight) / mtu_, now);
    const bool measured = feedback.round_trip != Duration{};
    const bool period_ended = measured && path_.add_round_trip(feedback.round_trip, now);
    if (period_ended && jitter_ > 0 && fills_window() && !path_.waits_for_hosts()) {
      drain_until_ = feedback.next_to_send + 1;
    } else if (feedback.acknowledged >= drain_until_) {
      drain_until_ = 0;
    }
    set_window(packets_);
    if (!path_.known()) return;

    const double limit = path_.base() + target();
    if (path_.latest() <= limit || path_.waits_for_hosts()) {
      increase(arrived);
    } else if (measured && path_.queued() > limit) {
      decrease(1 - settings_.beta * (path_.queued() - limit) / path_.queued(), now);
    }
    if (!rounds_.ended_by(feedback)) return;
    rounds_.start_next(feedback);
    path_.end_round();
    ++quiet_rounds_;
  }

  void handle_notification(Time now) override {
    decrease(1 - settings_.max_decrease / 2, now);
    marked_ = true;
  }

  void handle_loss(const Loss& loss, Time now) override {
    if (jitter_ == 0 || !path_.known()) return decrease(0, now);
    // A few losses, or any without a queue, are no sign of congestion. The path still holds what it held.
    const double lost = loss.goes_back ? 1 : as_double(loss.bytes) / mtu_;
    loss_share_ = std::min(1.0, loss_share_ + lost / kLossHorizon);
    const bool queued = path_.latest() - path_.least() > jitter_ / 4;
    if (loss_share_ > (queued ? kRandomLoss : kHeavyLoss))
      decrease(queued ? path_.least() / path_.latest() : 1 - loss_share_, now);
  }

  void handle_timeout(Time now) override {
    decrease(0, now);
    if (++timeouts_ >= kTimeoutsBeforeReset) set_window(std::min(packets_, 1.0));
  }

 private:
  static constexpr double kInitialWindow = 10;
  static constexpr double kMaxWindow = 1 << 16;
  /// The target rises from the larger of these windows to the smaller.
  static constexpr double kScalingWindows[] = {0.1, 100};
  static constexpr uint32_t kTimeoutsBeforeReset = 5;
  static constexpr uint64_t kQuietRounds = 8;
  static constexpr double kFastIncrease = 0.25;
  static constexpr double kLossHorizon = 512;  ///< Packets.
  static constexpr double kRandomLoss = 0.025;
  static constexpr double kHeavyLoss = 0.25;

  /// Many flows on one link make a longer queue, and each has a smaller window.
  double target() const {
    const double least = 1 / std::sqrt(kScalingWindows[1]);
    const double share = (1 / std::sqrt(packets_) - least) / (1 / std::sqrt(kScalingWindows[0]) - least);
    return (as_double(settings_.target_delay) + jitter_) *
           (1 + settings_.flow_scaling * std::clamp(share, 0.0, 1.0));
  }
  bool fills_window() const { return path_.peak_flight() >= packets_ / 2; }

  void increase(double arrived) {
    if (!fills_window() || drain_until_ != 0) return;
    // Marks come long before a queue shows in the delay.
    const bool quiet = quiet_rounds_ >= kQuietRounds;
    const bool no_queue = path_.last_round().least - path_.least() < jitter_ / 4 && (quiet || !marked_);
    double step = settings_.additive_increase / std::max(packets_, 1.0);
    if (no_queue || (quiet && path_.waits_for_hosts())) step = std::max(step, kFastIncrease);
    set_window(packets_ + (starting_ ? 1 : step) * arrived);
  }

  /// At most once a round trip. A window that the program does not fill keeps room for what it uses.
  void decrease(double factor, Time now) {
    if (decreased_at_ != Time{} && as_double(now - decreased_at_) < path_.latest()) return;
    decreased_at_ = now;
    starting_ = marked_ = false;
    quiet_rounds_ = 0;
    const double cut = packets_ * std::max(factor, 1 - settings_.max_decrease);
    set_window(std::max(cut, fills_window() ? 0 : std::min(packets_, 2 * path_.peak_flight() + 1)));
  }

  void set_window(double packets) {
    packets_ = std::min(std::max(packets, settings_.min_window), most_);
    window_ = std::max<uint64_t>(1, static_cast<uint64_t>(packets_ * mtu_ / (drain_until_ != 0 ? 4 : 1)));
  }

  const Settings& settings_;
  const double mtu_;
  const double jitter_;
  const double most_;
  PathEstimate path_;
  double packets_ = 0;  ///< The window.
  bool starting_;       ///< It doubles the window each round trip, since it does not know the path.
  /// Until this byte arrives, a quarter of the window lets the queue drain, so that the base cannot creep up.
  uint64_t drain_until_ = 0;
  RoundTrips rounds_;
  uint64_t quiet_rounds_ = 0;  ///< Since the last decrease.
  double loss_share_ = 0;
  Time decreased_at_;
  bool marked_ = false;  ///< Since the last decrease began.
  uint32_t timeouts_ = 0;
};

}  // namespace

Algorithm swift_algorithm() { return define<Swift>("swift", {.base_round_trip = true}); }

}  // namespace verbena::engine::congestion
