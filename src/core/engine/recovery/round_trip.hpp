#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "core/base/ring.hpp"
#include "core/base/time.hpp"
#include "core/engine/recovery/bitmap.hpp"

namespace verbena::engine {

/// Estimates the round trip, with the smoothing of RFC 6298. It times one packet at a time, or all of them.
class RoundTrip {
 public:
  explicit RoundTrip(Duration guess) : smoothed_(guess), variation_(guess / 2), least_(guess) {}

  void time_all() { times_all_ = true; }
  Duration smoothed() const { return smoothed_; }
  Duration least() const { return least_; }
  /// A silence longer than this is probably a loss.
  Duration patience(Duration least_margin) const {
    return smoothed_ + std::max({4 * variation_, smoothed_ / 4, least_margin, Duration(1)});
  }

  /// These packets left for the first time.
  void note_sent(Span packets, bool asks_for_answer, Time now) {
    if (times_all_) return log_.push_back({packets, now});
    if (timed_.sent_at == kNever && asks_for_answer) timed_ = {{packets.end - 1, packets.end}, now};
  }
  /// After a resend, an answer no longer tells which copy it is for.
  void note_resent(Span packets);
  /// An answer to `packet` came, and all before `complete` need no more. Gives the measure, or zero.
  Duration note_answer(uint64_t packet, uint64_t complete, Time now) {
    if (times_all_) return look_up(packet, complete, now);
    if (timed_.sent_at == kNever || std::max(packet + 1, complete) < timed_.packets.end) return {};
    return add_sample(now - std::exchange(timed_.sent_at, kNever));
  }

 private:
  struct Transmission {
    Span packets;
    Time sent_at = kNever;
  };

  Duration add_sample(Duration sample);
  Duration look_up(uint64_t packet, uint64_t complete, Time now);
  /// The index in the log of the first transmission that ends after this packet.
  size_t find(uint64_t packet) const;

  Duration smoothed_;
  Duration variation_;
  Duration least_;
  Transmission timed_;
  bool measured_ = false;
  bool times_all_ = false;
  Ring<Transmission> log_;
};

}  // namespace verbena::engine
