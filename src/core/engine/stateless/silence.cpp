#include "core/engine/stateless/silence.hpp"

#include "core/engine/transitions.hpp"

namespace verbena::engine::stateless {
namespace {

constexpr uint8_t kMaxBackoff = 12;
constexpr uint8_t kProbesBeforeSleep = 16;
constexpr Duration kSlowestProbe = std::chrono::seconds(1);

}  // namespace

void Silence::begin(Time now) {
  if (probe_at_ != kNever) return;
  probes_ = 0;
  schedule_probe(now);
  schedule_timeout(now);
}

void Silence::end(bool outstanding, Time now) {
  retries_.reset();
  probe_at_ = timeout_at_ = kNever;
  if (outstanding) begin(now);
}

void Silence::schedule_probe(Time now) {
  const Duration patience = round_trip.patience(queue_pair_.device.config.recovery.min_probe_delay);
  probe_at_ = now + std::min(patience * (1 << backoff_), std::max(patience, kSlowestProbe));
}

void Silence::schedule_timeout(Time now) {
  timeout_at_ = timeout_after(now, queue_pair_.attributes.timeout, queue_pair_.device.config.min_timeout);
}

bool Silence::handle_timer(Time now) {
  if (now < deadline()) return false;
  const bool has_send = queue_pair_.sends.head() != queue_pair_.sends.started();
  if (now >= timeout_at_) {
    if (has_send && !retries_.after_timeout(queue_pair_)) {
      queue_pair_.fail_send(Status::kRetryExceeded, now);
      return false;
    }
    schedule_timeout(now);
  }
  if (!has_send && ++probes_ > kProbesBeforeSleep) {
    backoff_ = 0;
    probe_at_ = timeout_at_ = kNever;
    return false;
  }
  ++queue_pair_.device.counters.probes_sent;
  backoff_ = std::min<uint8_t>(backoff_ + 1, kMaxBackoff);
  schedule_probe(now);
  return true;
}

}  // namespace verbena::engine::stateless
