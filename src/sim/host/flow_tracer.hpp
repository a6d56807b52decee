#pragma once

#include <cstdint>
#include <vector>
#include "core/engine/nic.hpp"
#include "sim/fabric/clock.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// With all that the queue pair has counted, and no flow.
inline FlowSample sample_flow(const engine::QueuePair& queue_pair, Rate line_rate, Picoseconds time) {
  const engine::FlowState state = engine::Nic::query_flow(queue_pair);
  const engine::QueuePairCounters& counters = engine::Nic::counters(queue_pair);
  Rate rate = state.rate != Rate{} ? state.rate : line_rate;
  if (state.rate == Rate{} && state.window_bytes != 0 && state.round_trip != Duration(0)) {
    const double bits =
        8e9 * static_cast<double>(state.window_bytes) / static_cast<double>(state.round_trip.count());
    if (bits < static_cast<double>(rate.bits_per_second)) rate = {static_cast<uint64_t>(bits)};
  }
  return {.time = to_duration(time),
          .rate = rate,
          .window_bytes = state.window_bytes,
          .round_trip = state.round_trip,
          .bytes_in_flight = state.bytes_in_flight,
          .bytes_sent = counters.bytes_sent,
          .marks = state.marks,
          .resends = counters.packets_resent};
}

/// Samples the traced flows that one host sends. Like a PortTracer, it catches up before they change.
class FlowTracer {
 public:
  FlowTracer(Duration interval, std::vector<FlowSample>& samples)
      : interval_(to_picoseconds(interval)), samples_(samples) {}

  void begin(uint32_t flow, const engine::QueuePair& queue_pair, Rate line_rate, Picoseconds now);
  void end(uint32_t flow, Picoseconds now);
  /// Ends the flows of a queue pair that is about to go.
  void end(const engine::QueuePair& queue_pair, Picoseconds now);

  void catch_up(Picoseconds now) {
    if (next_sample_ <= now) [[unlikely]] {
      sample_until(now);
    }
  }

 private:
  struct Traced {
    uint32_t flow = 0;
    const engine::QueuePair* queue_pair = nullptr;
    Rate line_rate;
    // What a connection that lasts had counted before the flow.
    engine::QueuePairCounters before;
    uint64_t marks_before = 0;
    bool sampled = false;
  };

  [[gnu::noinline]] void sample_until(Picoseconds now);
  void sample(Traced& traced, Picoseconds time);

  Picoseconds next_sample_ = kEndOfTime;
  Picoseconds interval_;
  std::vector<Traced> traced_;
  std::vector<FlowSample>& samples_;
};

}  // namespace verbena::sim
