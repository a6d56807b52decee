#include "core/engine/stateless/resend_timer.hpp"

namespace verbena::engine::stateless {
namespace {

constexpr uint8_t kProbesBeforeSleep = 16;

}  // namespace

void ResendTimer::start(Time now) {
  if (probe_timer_.deadline() != kNever) return;
  idle_probes_ = 0;
  probe_timer_.restart(round_trip, now);
  ack_timer_.start(queue_pair_, now);
}

void ResendTimer::stop() {
  probe_timer_.stop();
  ack_timer_.note_progress(queue_pair_, false, {});
}

Duration ResendTimer::note_progress(uint64_t end, bool more_in_flight, Time now) {
  const Duration sample = round_trip.note_answer(end - 1, end, now);
  if (sample != Duration{}) ack_timer_.adapt(queue_pair_, round_trip);
  probe_timer_.note_progress(round_trip, sample != Duration{}, now);
  stop();
  if (more_in_flight) start(now);
  return sample;
}

ResendTimer::Verdict ResendTimer::handle_timer(Time now) {
  if (now < deadline(now)) return Verdict::kWait;
  const bool has_send = queue_pair_.sends.head() != queue_pair_.sends.started();
  const auto timeout = has_send ? ack_timer_.handle_timer(queue_pair_, now) : AckTimer::Verdict::kWait;
  if (timeout == AckTimer::Verdict::kGiveUp) {
    queue_pair_.fail_send(Status::kRetryExceeded, now);
    return Verdict::kWait;
  }
  if (now >= ack_timer_.deadline(now)) ack_timer_.start(queue_pair_, now);
  if (has_send && timeout == AckTimer::Verdict::kWait && now < probe_timer_.deadline()) return Verdict::kWait;
  if (!has_send && ++idle_probes_ > kProbesBeforeSleep) {
    probe_timer_.forget_backoff();
    stop();
    return Verdict::kWait;
  }
  ++queue_pair_.device.counters.probes_sent;
  probe_timer_.note_probe(round_trip, now);
  return timeout == AckTimer::Verdict::kResend ? Verdict::kTimeout : Verdict::kProbe;
}

}  // namespace verbena::engine::stateless
