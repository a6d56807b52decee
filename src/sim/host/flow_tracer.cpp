#include "sim/host/flow_tracer.hpp"
#include <algorithm>
#include "sim/model/trace.hpp"

namespace verbena::sim {

void FlowTracer::begin(uint32_t flow, const engine::QueuePair& queue_pair, Rate line_rate, Picoseconds now) {
  catch_up(now);
  traced_.push_back({flow, &queue_pair, line_rate, engine::Nic::counters(queue_pair),
                     engine::Nic::query_flow(queue_pair).marks});
  next_sample_ = (now / interval_ + 1) * interval_;
}

void FlowTracer::end(uint32_t flow, Picoseconds now) {
  catch_up(now);
  const auto found = std::ranges::find(traced_, flow, &Traced::flow);
  if (found == traced_.end()) return;
  // One that fits between two samples would not show at all.
  if (!found->sampled) sample(*found, now);
  traced_.erase(found);
}

void FlowTracer::end(const engine::QueuePair& queue_pair, Picoseconds now) {
  for (size_t index = traced_.size(); index-- > 0;) {
    if (traced_[index].queue_pair == &queue_pair) end(traced_[index].flow, now);
  }
}

void FlowTracer::sample_until(Picoseconds now) {
  for (; next_sample_ <= now; next_sample_ += interval_) {
    if (traced_.empty() || samples_.size() == kMaxTraceSamples) {
      next_sample_ = kEndOfTime;
      return;
    }
    for (Traced& traced : traced_) sample(traced, next_sample_);
  }
}

void FlowTracer::sample(Traced& traced, Picoseconds time) {
  if (samples_.size() == kMaxTraceSamples) return;
  traced.sampled = true;
  FlowSample& sample = samples_.emplace_back(sample_flow(*traced.queue_pair, traced.line_rate, time));
  sample.flow = traced.flow;
  sample.bytes_sent -= traced.before.bytes_sent;
  sample.marks -= traced.marks_before;
  sample.resends -= traced.before.packets_resent;
}

}  // namespace verbena::sim
