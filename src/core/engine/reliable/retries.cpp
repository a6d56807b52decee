#include "core/engine/reliable/retries.hpp"

#include "core/engine/transitions.hpp"

namespace verbena::engine {

bool Retries::after_timeout(const QueuePair& queue_pair) {
  const Attributes& attributes = queue_pair.attributes;
  ++queue_pair.device.counters.timeouts;
  if (timeouts_++ < attributes.retry_count) return true;
  queue_pair.device.blame(queue_pair.number, [&] {
    return fmt::format(
        "queue pair {:#x} at {} did not answer in {} tries with timeout {}; it may be gone, not yet in RTR, "
        "in the error state, or expecting another PSN",
        wire::raw(attributes.destination_qp), wire::to_string(attributes.path.destination), timeouts_,
        attributes.timeout);
  });
  return false;
}

bool Retries::after_rnr(const QueuePair& queue_pair, uint8_t limit) {
  ++queue_pair.device.counters.rnr_naks_received;
  timeouts_ = 0;
  if (limit == kRnrRetryForEver || refusals_++ < limit) return true;
  queue_pair.device.blame(queue_pair.number, [&] {
    return fmt::format("the responder had no receive posted, and rnr_retry is {}; 7 waits for ever", limit);
  });
  return false;
}

}  // namespace verbena::engine
