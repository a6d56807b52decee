// DCTCP (Alizadeh et al., SIGCOMM 2010) on a rate, without slow start, as the HPCC paper compares it.

#include <utility>

#include "core/engine/congestion/rate_controller.hpp"

namespace verbena::engine::congestion {
namespace {

struct DctcpSettings {
  double gain = 1.0 / 16;
  Rate additive_increase = mbps(615);

  std::vector<Key> keys() { return {key("gain", gain), key("additive_increase", additive_increase)}; }
};

class Dctcp final : public RateController<DctcpSettings> {
 public:
  using RateController::RateController;

  void handle_feedback(const Feedback& feedback, Time /*now*/) override {
    const bool marked = std::exchange(notified_, false) || feedback.marked;
    marks_ += marked;
    const bool new_round = rounds_.ended_by(feedback);
    if (new_round) update_alpha(feedback);

    // Marks on what was sent before a cut say nothing about the new rate.
    if (feedback.acknowledged <= sent_before_cut_) return;
    if (marked) {
      set_rate(rate() * (1 - alpha_ / 2));
      sent_before_cut_ = feedback.next_to_send;
    } else if (new_round) {
      set_rate(rate() + as_double(settings().additive_increase));
    }
  }

  void handle_notification(Time /*now*/) override { notified_ = true; }

 private:
  void update_alpha(const Feedback& feedback) {
    uint64_t round_start = 0;
    if (rounds_.started()) {
      const double share = std::min(1.0, static_cast<double>(marks_) / static_cast<double>(round_packets_));
      alpha_ += settings().gain * (share - alpha_);
      marks_ = 0;
      round_start = std::min(feedback.acknowledged, feedback.next_to_send);
    }
    round_packets_ = (feedback.next_to_send - round_start) / context().mtu + 1;
    rounds_.start_next(feedback);
  }

  RoundTrips rounds_;
  double alpha_ = 1;
  bool notified_ = false;
  uint64_t marks_ = 0;
  uint64_t round_packets_ = 1;
  uint64_t sent_before_cut_ = 0;
};

}  // namespace

Algorithm dctcp_algorithm() { return define<Dctcp>("dctcp", {.window = true, .marking_step = 300'000}); }

}  // namespace verbena::engine::congestion
