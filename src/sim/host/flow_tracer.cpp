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
  const engine::FlowState state = engine::Nic::query_flow(*traced.queue_pair);
  const engine::QueuePairCounters& counters = engine::Nic::counters(*traced.queue_pair);
  Rate rate = state.rate != Rate{} ? state.rate : traced.line_rate;
  if (state.rate == Rate{} && state.window_bytes != 0 && state.round_trip != Duration(0)) {
    const double bits =
        8e9 * static_cast<double>(state.window_bytes) / static_cast<double>(state.round_trip.count());
    if (bits < static_cast<double>(rate.bits_per_second)) rate = {static_cast<uint64_t>(bits)};
  }
  samples_.push_back({.time = to_duration(time),
                      .flow = traced.flow,
                      .rate = rate,
                      .window_bytes = state.window_bytes,
                      .round_trip = state.round_trip,
                      .bytes_in_flight = state.bytes_in_flight,
                      .bytes_sent = counters.bytes_sent - traced.before.bytes_sent,
                      .marks = state.marks - traced.marks_before,
                      .resends = counters.packets_resent - traced.before.packets_resent});
}

}  // namespace verbena::sim
