#include "sim/workloads/timeline.hpp"

#include <algorithm>
#include <utility>

namespace verbena::sim {

void Timeline::start(Time now) {
  last_ = now;
  next_ = now + interval_;
}

void Timeline::record(Time now) {
  constexpr size_t kMaxSamples = 1000;
  if (now <= last_) return;
  Gauges& gauges = network_.links().gauges();
  const uint64_t pauses = network_.totals().pauses;
  samples_.push_back({.time = now.time_since_epoch(),
                      .interval = now - last_,
                      .payload_bytes = std::exchange(gauges.payload_bytes, 0),
                      .peak_queue_bytes = std::exchange(gauges.peak_queue_bytes, 0),
                      .queued_bytes = gauges.queued_bytes,
                      .pauses = pauses - std::exchange(pauses_before_, pauses),
                      .paused_ports = gauges.paused_ports});
  // A queue that stands still reports no peak of its own.
  if (Sample& sample = samples_.back(); sample.peak_queue_bytes == 0 && sample.queued_bytes != 0) {
    for (const Port& port : network_.ports()) {
      sample.peak_queue_bytes = std::max(sample.peak_queue_bytes, port.queued_bytes);
    }
  }
  if (samples_.size() == kMaxSamples) merge_pairs();
  start(now);
}

void Timeline::merge_pairs() {
  for (size_t index = 0; index < samples_.size() / 2; ++index) {
    const Sample earlier = samples_[2 * index];
    Sample& merged = samples_[index] = samples_[2 * index + 1];
    merged.interval += earlier.interval;
    merged.payload_bytes += earlier.payload_bytes;
    merged.peak_queue_bytes = std::max(merged.peak_queue_bytes, earlier.peak_queue_bytes);
    merged.pauses += earlier.pauses;
  }
  samples_.resize(samples_.size() / 2);
  interval_ *= 2;
}

}  // namespace verbena::sim
