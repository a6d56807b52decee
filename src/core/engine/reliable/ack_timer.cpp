#include "core/engine/reliable/ack_timer.hpp"

namespace verbena::engine {

AckTimer::Verdict AckTimer::handle_rnr_nak(const QueuePair& queue_pair, wire::Syndrome syndrome, Time now) {
  if (pauses(now)) return Verdict::kWait;
  if (!retries_.after_rnr(queue_pair, queue_pair.attributes.rnr_retry)) return Verdict::kGiveUp;
  resume_at_ = now + rnr_delay(wire::rnr_timer_code(syndrome));
  return Verdict::kResend;
}

AckTimer::Verdict AckTimer::handle_timer(const QueuePair& queue_pair, Time now) {
  if (now < timeout_at_) return Verdict::kWait;
  const Attributes& attributes = queue_pair.attributes;
  switch (queue_pair.device.host.judge_silence(attributes.path, attributes.destination_qp, sent_at_,
                                               quiet_since_)) {
    case PeerSilence::kBehind: timeout_at_ = judge_again_at(quiet_since_, now); return Verdict::kWait;
    case PeerSilence::kOverrun: ++queue_pair.device.counters.timeouts; return Verdict::kResend;
    case PeerSilence::kUnexplained: break;
  }
  return retries_.after_timeout(queue_pair) ? Verdict::kResend : Verdict::kGiveUp;
}

}  // namespace verbena::engine
