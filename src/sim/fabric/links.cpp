#include "sim/fabric/links.hpp"

#include <algorithm>
#include <utility>

namespace verbena::sim {
namespace {

/// Frame times are rounded down. If that left none on a host's link, the host would send without end in one
/// instant. So such a link counts picoseconds, and at least one.
Serializer serializer_for(const Scenario& scenario, const Link& link) {
  const Framing& framing = scenario.framing;
  const Serializer usual(link.properties.rate, framing.gap_bytes, scenario.quirks.whole_nanoseconds);
  // With a delay, it is enough that full packets take time.
  const uint32_t payload = link.properties.delay == Duration(0) ? 0 : scenario.transport.mtu;
  const uint32_t bytes = std::max(framing.header_bytes + payload, framing.min_frame_bytes);
  const bool has_host = scenario.topology.is_host(link.a) || scenario.topology.is_host(link.b);
  if (!has_host || usual.time_for(bytes) != 0) return usual;
  Serializer fine(link.properties.rate, framing.gap_bytes, false);
  fine.take_time_for(bytes);
  return fine;
}

std::vector<Port> make_ports(const Scenario& scenario) {
  const Topology& topology = scenario.topology;
  std::vector<Port> ports(2 * topology.links.size());
  std::vector<uint32_t> port_counts(topology.nodes.size());
  for (PortId id = 0; id < ports.size(); ++id) {
    const Link& link = topology.links[id / 2];
    Port& port = ports[id];
    port.id = id;
    port.node = id % 2 == 0 ? link.a : link.b;
    port.peer = id % 2 == 0 ? link.b : link.a;
    port.index = port_counts[port.node]++;
    ports[opposite(id)].far_index = port.index;
    port.faces_host = topology.is_host(port.peer);
    port.rate = link.properties.rate;
    port.delay = to_picoseconds(link.properties.delay);
    port.loss = link.properties.loss;
    port.serializer = serializer_for(scenario, link);
  }
  return ports;
}

}  // namespace

Links::Links(const Scenario& scenario, Frames& frames, const Scheduler& scheduler, Random loss_random)
    : frames_(frames), ports_(make_ports(scenario)), loss_random_(loss_random) {
  if (!scenario.trace.ports.empty()) tracer_.emplace(scenario.trace, ports_);
  if (scenario.capture) tap_.emplace(*scenario.capture, ports_, scheduler);
  for (Port& port : ports_) port.update_unusual();
}

void Links::announce(Port& port, Picoseconds arrival) {
  port.on_link.rewind();
  port.receiver->alarm.set(arrival);
  if (!std::exchange(port.announced, true)) port.receiver->senders.push_back(&port);
}

void Links::drop(Port& port, Frame frame, uint64_t PacketTotals::*cause) {
  ++port.packets_dropped;
  frames_.drop(frame, cause);
}

bool Links::passes(Port& port, Frame frame, Picoseconds start) {
  if (port.traced) tracer_->note_sending(port, start);
  if (port.tapped && port.up()) tap_->record(port, frame, start);
  if (port.up() && !loss_random_.chance(port.loss)) return true;
  drop(port, frame, port.up() ? &PacketTotals::lost_on_links : &PacketTotals::lost_to_failures);
  return false;
}

void Links::transmit_pause(Port& port, uint8_t priority, bool pause, Picoseconds now) {
  frames_.totals().pauses += pause ? 1 : 0;
  ++ports_[opposite(port.id)].pause_frames_due;
  // It goes before all queues, so it need not wait in one.
  const Picoseconds start = std::max(port.free_at, now);
  port.free_at = start + port.serializer.time_for(frames_.sizes().smallest());
  const Frame frame{.priority = priority, .flags = static_cast<uint8_t>(pause ? Frame::kPause : 0)};
  if (port.tapped) tap_->record(port, frame, start);
  propagate(port, frame);
}

void Links::handle_pause_frame(Port& port, Frame frame) {
  const bool pause = (frame.flags & Frame::kPause) != 0;
  --port.pause_frames_due;
  if (port.traced) tracer_->note(port, frame.time);
  pauses_.push_back({to_duration(frame.time), port.node, port.index, frame.priority, pause});
  port.pauses_received += pause ? 1 : 0;
  set_paused(port, pause ? port.paused | only(frame.priority) : port.paused & ~only(frame.priority),
             frame.time);
}

void Links::set_paused(Port& port, uint16_t priorities, Picoseconds now) {
  if (port.paused == 0 && priorities != 0) {
    port.paused_since = now;
    ++gauges_.paused_ports;
  } else if (port.paused != 0 && priorities == 0) {
    port.paused_time += now - std::min(now, port.paused_since);
    --gauges_.paused_ports;
  }
  port.paused = priorities;
}

void Links::set_failed(Port& port, bool failed, Picoseconds now) {
  port.failures += failed ? 1 : -1;
  port.update_unusual();
  if (port.traced) tracer_->note(port, now);
  set_paused(port, 0, now);
  port.pause_frames_due = 0;
  while (!port.on_link.empty()) {
    const Frame frame = port.on_link.pop();
    if (frame.buffer != nullptr) drop(port, frame, &PacketTotals::lost_to_failures);
  }
}

void Links::report(Results& results) {
  if (tracer_) tracer_->report(results);
  if (tap_) tap_->finish();
  results.pauses = std::move(pauses_);
  std::ranges::stable_sort(results.pauses, {}, &PauseEvent::time);
}

}  // namespace verbena::sim
