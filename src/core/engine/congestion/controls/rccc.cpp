// RCCC, the receiver's control of Ultra Ethernet. A sender starts with some credit and says how much more it
// wants. The receiver grants it at the rate of its own link, to its senders in turn.
//
// Demands and grants are both totals of bytes since the connection began, so a later one repairs a lost one.

#include <algorithm>

#include "core/engine/congestion/config.hpp"

namespace verbena::engine::congestion {
namespace {

struct RcccSettings {
  double max_window = 1.5;  ///< Bandwidth-delay products: the first credit, and the most in flight.
  uint32_t packets_per_grant = 4;
  double utilisation = 0.99;  ///< Of the receiver's link.

  std::vector<Key> keys() {
    return {key("max_window", max_window, 0.01, 1000), key("packets_per_grant", packets_per_grant, 1, 1024),
            key("utilisation", utilisation, 0.01, 1)};
  }
};

class RcccReceiver final : public Receiver {
 public:
  /// `shared` is the time from which the NIC's link is not yet promised to anybody.
  RcccReceiver(const RcccSettings& settings, const Context& context, std::any& shared)
      : link_free_at_(shared.has_value() ? std::any_cast<double&>(shared) : shared.emplace<double>()),
        quantum_(uint64_t{settings.packets_per_grant} * context.mtu),
        nanoseconds_per_byte_(context.line_rate.nanoseconds_for(context.mtu + context.packet_overhead) /
                              context.mtu / settings.utilisation) {}

  void handle_demand(uint64_t demand, uint64_t trimmed, Time now) override {
    demand_ = std::max(demand_, demand);
    trimmed_ += trimmed;
    if (turn_ == kNever) take_turn(now);
  }
  Time deadline() const override { return turn_; }
  uint64_t grant(Time now) override {
    const uint64_t total = granted_;
    take_turn(now);
    return total;
  }

 private:
  void take_turn(Time now) {
    const uint64_t bytes = std::min(quantum_, demand_ + trimmed_ - granted_);
    turn_ = kNever;
    if (bytes == 0) return;
    granted_ += bytes;
    link_free_at_ = std::max(link_free_at_, as_double(now.time_since_epoch()));
    turn_ = Time(Duration(static_cast<int64_t>(link_free_at_)));
    link_free_at_ += as_double(bytes) * nanoseconds_per_byte_;
  }

  double& link_free_at_;
  const uint64_t quantum_;
  const double nanoseconds_per_byte_;
  uint64_t demand_ = 0;
  uint64_t trimmed_ = 0;  ///< Their resends need credit, which the sender cannot ask for while it has none.
  uint64_t granted_ = 0;  ///< With the grant whose turn is to come.
  Time turn_ = kNever;
};

class Rccc final : public Controller {
 public:
  using Settings = RcccSettings;
  using ReceiverHalf = RcccReceiver;

  Rccc(const Config& /*config*/, const Settings& settings, const Context& context)
      : most_(std::max<uint64_t>(
            context.mtu, context.window_bytes != 0
                             ? context.window_bytes
                             : static_cast<uint64_t>(settings.max_window * as_double(context.line_rate) /
                                                     8e9 * as_double(context.base_round_trip)))),
        patience_(kRoundTripsWithoutCredit * context.base_round_trip) {
    has_receiver_ = context.peer_grants;
    window_ = most_;
  }

  uint64_t make_demand(uint64_t bytes, uint64_t backlog) override {
    const uint64_t wanted = spent_ + std::clamp(backlog, bytes, std::max(bytes, most_));
    spent_ += bytes;
    has_backlog_ = backlog > bytes;
    return std::max(wanted, free_ + trimmed_ + 1) - free_ - trimmed_;
  }
  void handle_sent(const Transmission& sent, Time now) override {
    update(in_flight_ + sent.bytes, true, now);
  }
  void handle_feedback(const Feedback& feedback, Time now) override {
    update(feedback.in_flight, false, now);
  }
  void handle_loss(const Loss& loss, Time now) override {
    if (loss.trimmed) trimmed_ += loss.bytes;
    has_backlog_ = true;
    update(loss.in_flight, false, now);
  }
  void handle_timeout(Time now) override { update(0, false, now); }
  void handle_grant(uint64_t grant, Time now) override {
    granted_ = std::max(granted_, grant);
    update(in_flight_, false, now);
  }

 private:
  /// Then one packet goes without credit, in case the last demand or grant was lost.
  static constexpr int kRoundTripsWithoutCredit = 32;

  void update(uint64_t in_flight, bool has_sent, Time now) {
    in_flight_ = in_flight;
    // After a pause it starts as a new connection does.
    if (in_flight == 0 && !has_backlog_) free_ = std::max(free_ + granted_, spent_ + most_) - granted_;
    if (const uint64_t allowed = free_ + granted_; allowed > spent_) {
      window_ = std::min(most_, in_flight + allowed - spent_);
      release_time_ = {};
    } else {
      window_ = 1;
      if (has_sent || release_time_ == Time{}) release_time_ = now + patience_;
    }
  }

  const uint64_t most_;
  const Duration patience_;
  uint64_t in_flight_ = 0;
  uint64_t spent_ = 0;
  uint64_t trimmed_ = 0;
  uint64_t granted_ = 0;
  uint64_t free_ = most_;  ///< The credit that needed no grant.
  bool has_backlog_ = false;
};

}  // namespace

Algorithm rccc_algorithm() { return define<Rccc>("rccc", {.base_round_trip = true, .known_path = true}); }

}  // namespace verbena::engine::congestion
