#include "core/engine/recovery/probe_timer.hpp"

namespace verbena::engine {
namespace {

constexpr uint8_t kMaxBackoff = 16;
constexpr Duration kSlowestProbe = std::chrono::seconds(1);

}  // namespace

Duration ProbeTimer::backed_off(Duration wait) const {
  return wait >= kSlowestProbe ? wait : std::min(wait * (1 << backoff_), kSlowestProbe);
}

void ProbeTimer::note_probe(const RoundTrip& round_trip, Time now) {
  backoff_ = std::min<uint8_t>(backoff_ + 1, kMaxBackoff);
  probed_at_ = now;
  restart(round_trip, now);
}

void ProbeTimer::judge_probe(const RoundTrip& round_trip, Time now) {
  // An answer that comes a round trip after the probe is the probe's. Any other was on its way anyhow.
  const Duration elapsed = now - std::exchange(probed_at_, kNever);
  if (elapsed >= round_trip.least() / 2 && elapsed <= round_trip.patience(config_.min_probe_delay)) {
    margin_ = margin() / 4;
  } else {
    margin_ = 2 * margin() + round_trip.least();
  }
}

}  // namespace verbena::engine
