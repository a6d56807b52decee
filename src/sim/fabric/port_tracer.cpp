#include "sim/fabric/port_tracer.hpp"
#include <algorithm>
#include <tuple>
#include <utility>

namespace verbena::sim {

PortTracer::PortTracer(const TraceSettings& settings, std::span<Port> ports)
    : interval_(to_picoseconds(settings.interval)) {
  for (const PortId id : settings.ports) {
    ports[id].traced = true;
    tallies_[id].port = &ports[id];
  }
}

void PortTracer::start(Picoseconds now) {
  if (std::exchange(started_, true)) return;
  for (auto& entry : tallies_) entry.second.next_sample = (now / interval_ + 1) * interval_;
}

void PortTracer::note(const Port& port, Picoseconds now) {
  start(now);
  const auto share = [this](Picoseconds time) {
    return std::min(1.0, static_cast<double>(time) / static_cast<double>(interval_));
  };
  Tally& tally = tallies_.at(port.id);
  for (; tally.next_sample <= now && samples_.size() < kMaxTraceSamples; tally.next_sample += interval_) {
    const Picoseconds time = tally.next_sample;
    const Totals totals{tally.busy - (std::max(tally.busy_until, time) - time), port.paused_time_until(time),
                        port.pauses_received};
    const Totals before = std::exchange(tally.sampled, totals);
    samples_.push_back({.time = to_duration(time),
                        .node = port.node,
                        .port = port.index,
                        .peer = port.peer,
                        .queue_bytes = port.queued_bytes,
                        .load = share(totals.busy - before.busy),
                        .pauses = totals.pauses - before.pauses,
                        .paused = share(totals.paused - before.paused),
                        .bytes_sent = tally.bytes_sent});
  }
}

void PortTracer::note_sending(const Port& port, Picoseconds start) {
  note(port, start);
  Tally& tally = tallies_.at(port.id);
  tally.busy += port.free_at - start;
  tally.busy_until = port.free_at;
  tally.bytes_sent = port.bytes_sent;
}

void PortTracer::report(Results& results) {
  for (const auto& entry : tallies_) note(*entry.second.port, to_picoseconds(results.end_time));
  std::ranges::sort(samples_, {},
                    [](const PortSample& one) { return std::tuple(one.time, one.node, one.port); });
  results.port_trace = std::move(samples_);
}

}  // namespace verbena::sim
