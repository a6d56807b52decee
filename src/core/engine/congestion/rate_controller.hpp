#pragma once

#include <algorithm>
#include <cstdint>

#include "core/engine/congestion/config.hpp"

namespace verbena::engine::congestion {

/// Turns a rate, in bits a second, into gaps between packets and a window. It starts at the line rate.
template <typename OwnSettings>
class RateController : public Controller {
 public:
  using Settings = OwnSettings;

  RateController(const Config& config, const Settings& settings, const Context& context)
      : config_(config), settings_(settings), context_(context) {
    if (context.window_bytes != 0) window_ = context.window_bytes;
    nanoseconds_per_byte_ = 8e9 / line_rate();
    set_rate(line_rate());
  }

  void handle_sent(const Transmission& sent, Time now) override {
    // A packet that leaves on time keeps the part of a nanosecond that its release was rounded down by.
    if (now > release_time_) remainder_ = 0;
    release_time_ = now;
    last_bytes_ = sent.bytes + sent.packets * context_.packet_overhead;
    postpone(gap());
  }

 protected:
  const Settings& settings() const { return settings_; }
  const Context& context() const { return context_; }
  double line_rate() const { return as_double(context_.line_rate); }
  double bounded(double rate) const {
    return std::min(std::max(rate, as_double(config_.min_rate)), line_rate());
  }

  /// Bounds the rate, and spaces packets by it from the next one that is sent.
  void set_rate(double rate) {
    rate_ = bounded(rate);
    if (config_.pace) nanoseconds_per_byte_ = 8e9 / rate_;
    if (config_.scale_window && context_.window_bytes != 0) {
      const double share = rate_ / line_rate();
      window_ =
          std::max<uint64_t>(1, static_cast<uint64_t>(static_cast<double>(context_.window_bytes) * share));
    }
  }

  /// The same, but it also moves the release of the packet that is waiting.
  void set_rate_at_once(double rate) {
    const int64_t before = gap();
    set_rate(rate);
    postpone(gap() - before);
  }

 private:
  static constexpr int kFractionBits = 16;
  static constexpr int64_t kFractionMask = (1 << kFractionBits) - 1;

  /// After the last packet, in 65,536ths of a nanosecond.
  int64_t gap() const {
    const auto exact =
        static_cast<int64_t>(as_double(last_bytes_) * nanoseconds_per_byte_ * (1 << kFractionBits));
    return context_.whole_nanoseconds ? exact & ~kFractionMask : exact;
  }

  void postpone(int64_t fractions) {
    const int64_t total = remainder_ + fractions;
    release_time_ += Duration(total >> kFractionBits);
    remainder_ = static_cast<uint32_t>(total & kFractionMask);
  }

  const Config& config_;
  const Settings& settings_;
  double nanoseconds_per_byte_ = 0;
  uint64_t last_bytes_ = 0;
  uint32_t remainder_ = 0;
  Context context_;
};

}  // namespace verbena::engine::congestion
