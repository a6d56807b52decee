#include "sim/fabric/switch.hpp"

#include <algorithm>
#include <bit>

#include "sim/fabric/network.hpp"

namespace verbena::sim {
namespace {

void prefetch_ports(std::span<Port* const> ports) {
  for (const Port* port : ports) {
    __builtin_prefetch(port->on_link.end());
    __builtin_prefetch(&port->allowance);
    __builtin_prefetch(&port->ingress[kDefaultPriority]);
    __builtin_prefetch(&port->queues[kDefaultPriority]);
  }
}

}  // namespace

Switch::Switch(NodeId id, Network& network, const SharedBuffer& buffer)
    : network_(network),
      buffer_(buffer),
      strict_(only(network.scenario().strict_priorities) - 1),
      unmetered_(network.scenario().quirks.unlimited_priority_0 ? only(0) : 0),
      pfc_(network.scenario().switches.pfc),
      watched_(network.queue_sampler() || network.links().tracer()),
      receiver_{network.scheduler().make_alarm(id)},
      watchdog_(network.scenario().switches.watchdog),
      id_(id) {
  if (const auto make = network.balancing().in_switch)
    chooser_ = make(network.scenario().routing, network.make_policy_random());
  if (const auto patience = network.scenario().switches.watchdog) lead_ = to_picoseconds(*patience);
  for (const PortId port : network.routes().ports_of(id)) {
    ports_.push_back(&network.port(port));
    network.port(opposite(port)).receiver = &receiver_;
    lead_ = std::min(lead_, ports_.back()->delay);
  }
}

Picoseconds Switch::horizon() const {
  const Picoseconds lead = std::min(lead_, watchdog_.next_deadline() - network_.now());
  return network_.scheduler().horizon(programs_.empty() ? lead : 0);
}

void Switch::handle_wake(Wake& wake) {
  receiver_.alarm.note_rung(wake);
  advance();
}

[[gnu::flatten]] Picoseconds Switch::advance() {
  if (watchdog_.next_deadline() < network_.now() + kNanosecond) run_watchdog();
  const Picoseconds end = horizon();
  const auto arrivals = network_.arrival_order().take(receiver_.senders, network_.now(), end);
  if (arrivals.size() >= ports_.size()) prefetch_ports(ports_);
  for (Frame frame : arrivals) {
    if (pauses_in_force_ != 0) catch_up(frame.time);
    if (frame.source_route.empty()) [[unlikely]] {
      handle_unrouted(frame);
    } else {
      Port& port = *ports_[frame.source_route.take_next()];
      forward(port, frame);
    }
  }
  catch_up(end);
  set_alarm();
  return programs_.empty() ? end : network_.now();
}

void Switch::set_alarm() {
  Picoseconds next = watchdog_.next_deadline();
  std::erase_if(receiver_.senders, [&](Port* sender) {
    next = std::min(next, sender->on_link.first_time());
    sender->announced = !sender->on_link.empty();
    return !sender->announced;
  });
  std::erase_if(backlogged_, [&](Port* port) {
    next = std::min(next, port->next_departure());
    port->backlogged = port->waiting != 0;
    return !port->backlogged;
  });
  receiver_.alarm.set(next);
}

void Switch::handle_unrouted(Frame frame) {
  if (frame.buffer == nullptr) {
    handle_pause_frame(*ports_[frame.entry], frame);
  } else if (!programs_.empty() && node_of(frame.buffer->packet.path.destination) == id_) {
    run_program(frame);
  } else {
    look_up_and_forward(frame);
  }
}

void Switch::handle_pause_frame(Port& port, Frame frame) {
  drain(port, frame.time);
  port.free_at = std::max(port.free_at, frame.time);
  const PrioritySet before = port.paused;
  network_.links().handle_pause_frame(port, frame);
  watchdog_.note(port, before, frame.time);
}

void Switch::run_watchdog() {
  catch_up(network_.now());
  while (watchdog_.next_deadline() < network_.now() + kNanosecond) {
    const PauseWatchdog::Pause pause = watchdog_.take();
    pause.port->discarding |= only(pause.priority);
    flush(*pause.port, pause.priority);
  }
}

void Switch::flush(Port& port, uint8_t priority) {
  while ((port.waiting & only(priority)) != 0) {
    network_.links().drop(port, dequeue(port, priority, network_.now()), &PacketTotals::lost_to_failures);
  }
}

void Switch::run_program(Frame frame) {
  program_input_ = frame;
  for (const SwitchProgram& program : programs_) program(Frames::unpack(frame));
  program_input_.reset();
  network_.frames().consume(frame);
}

void Switch::emit(const wire::Packet& packet) {
  Frame frame = network_.frames().make(packet, packet.path.traffic_class >> 5);
  frame.buffer->destination_port = kRocePort;
  frame.entry = program_input_ ? program_input_->entry : Frame::kNoEntry;
  frame.time = program_input_ ? program_input_->time : network_.now();
  look_up_and_forward(frame);
  if (!program_input_) set_alarm();
}

void Switch::look_up_and_forward(Frame frame) {
  Routes& routes = network_.routes();
  const FlowKey key = key_of(*frame.buffer);
  const std::span<const Hop> hops = routes.next_hops(id_, key.destination);
  if (hops.empty()) return network_.frames().drop(frame, &PacketTotals::dropped_no_route);
  Hop hop = hops[0];
  if (!chooser_ || !is_bulk_data(frame.buffer->packet, network_.scenario().topology)) {
    hop = routes.pick(hops, id_, key);
    frame.source_route = routes.source_route(hop.peer, key);
  } else if (hops.size() > 1) {
    for (const Hop& each : hops) drain(*ports_[each.index], frame.time);
    hop = chooser_->choose(hops, network_.ports(), key, frame.time);
  }
  forward(*ports_[hop.index], frame);
}

void Switch::forward(Port& port, Frame frame) {
  drain(port, frame.time);
  if ((port.waiting | (port.paused & only(frame.priority))) == 0 && port.free_at <= frame.time) {
    send(port, frame, frame.time);
  } else if (port.queues[frame.priority].bytes + frame.bytes <= port.queue_limit &&
             (port.discarding & only(frame.priority)) == 0 && admit(port, frame)) [[likely]] {
    enqueue(port, frame);
  } else {
    refuse(port, frame);
  }
}

void Switch::refuse(Port& port, Frame frame) {
  Links& links = network_.links();
  if ((port.discarding & only(frame.priority)) != 0)
    return links.drop(port, frame, &PacketTotals::lost_to_failures);
  const Scenario& scenario = network_.scenario();
  const wire::Packet& packet = frame.buffer->packet;
  if (scenario.switches.trim && (packet.length == 0 || is_bulk_data(packet, scenario.topology))) {
    // Only the shared buffer limits the headers.
    network_.frames().trim(frame);
    if (admit(port, frame)) return enqueue(port, frame);
  }
  links.drop(port, frame, &PacketTotals::dropped_buffer_full);
}

void Switch::note_queue_change(const Port& port, Picoseconds now) {
  std::optional<QueueSampler>& sampler = network_.queue_sampler();
  const bool sampled = sampler && !sampler->finished();
  if (sampled) sampler->note(port, now);
  if (port.traced) network_.links().tracer()->note(port, now);
  watched_ = sampled || network_.links().tracer();
}

void Switch::enqueue(Port& port, Frame frame) {
  if (watched_) note_queue_change(port, frame.time);
  Port::Queue& queue = port.queues[frame.priority];
  queue.frames.push(frame);
  queue.bytes += frame.bytes;
  port.waiting |= only(frame.priority);
  port.free_at = std::max(port.free_at, frame.time);
  const uint64_t queued = port.queued_bytes += frame.bytes;
  port.peak_queue_bytes = std::max(port.peak_queue_bytes, queued);
  Gauges& gauges = network_.links().gauges();
  gauges.queued_bytes += frame.bytes;
  gauges.peak_queue_bytes = std::max(gauges.peak_queue_bytes, queued);
  if (!port.backlogged) [[unlikely]] {
    port.backlogged = true;
    backlogged_.push_back(&port);
  }
}

bool Switch::admit(Port& port, Frame frame) {
  if ((unmetered_ & only(frame.priority)) != 0) return true;
  if (!pfc_) {
    return buffer_.grow_if_roomy(port.queues[frame.priority].bytes, port.allowance, frame.bytes) ||
           admit_under_pressure(port, frame);
  }
  if (frame.entry == Frame::kNoEntry) return true;
  Port& entry = *ports_[frame.entry];
  IngressAccount& account = entry.ingress[frame.priority];
  if (!buffer_.grow_if_roomy(account.bytes, entry.allowance, frame.bytes)) [[unlikely]] {
    return admit_under_pressure(port, frame);
  }
  account.bytes += frame.bytes;
  return true;
}

bool Switch::admit_under_pressure(Port& port, Frame frame) {
  catch_up(frame.time);
  if (!pfc_) {
    const uint64_t queued = port.queues[frame.priority].bytes;
    if (!buffer_.fits(queued + frame.bytes, port.allowance)) return false;
    buffer_.resize(queued, queued + frame.bytes);
    return true;
  }
  Port& entry = *ports_[frame.entry];
  IngressAccount& account = entry.ingress[frame.priority];
  // A program's copies of one packet would share its cells, so headroom cannot be short for them.
  if (!buffer_.has_room(account, entry.allowance, frame.bytes) && !program_input_) {
    network_.buffer_plan().note_overflow(entry);
    return false;
  }
  if (buffer_.charge(account, entry.allowance, frame.bytes) && (entry.pausing & only(frame.priority)) == 0) {
    send_pause(entry, frame.priority, true, frame.time);
  }
  return true;
}

void Switch::drain(Port& port, Picoseconds time) {
  while (port.ready() != 0 && port.free_at < time) depart(port);
}

[[gnu::flatten]] void Switch::catch_up(Picoseconds time) {
  // Any departure may resume a sender, so their order counts.
  while (pauses_in_force_ != 0) {
    const auto first = std::ranges::min_element(backlogged_, {}, &Port::next_departure);
    if (first == backlogged_.end() || (*first)->next_departure() >= time) return;
    depart(**first);
  }
  for (Port* port : backlogged_) drain(*port, time);
}

void Switch::depart(Port& port) {
  const uint8_t priority = arbitrate(port.ready(), strict_, port.last_served);
  Frame frame = dequeue(port, priority, port.free_at);
  if (should_mark(port, port.queues[priority].bytes) && (unmetered_ & only(priority)) == 0) {
    port.packets_marked += (frame.flags & Frame::kMarked) == 0 ? 1 : 0;
    frame.flags |= Frame::kMarked;
  }
  send(port, frame, port.free_at);
}

Frame Switch::dequeue(Port& port, uint8_t priority, Picoseconds now) {
  if (watched_) note_queue_change(port, now);
  Port::Queue& queue = port.queues[priority];
  const Frame frame = queue.frames.pop();
  if (queue.frames.empty()) {
    queue.frames.rewind();
    port.waiting ^= only(priority);
  }
  queue.bytes -= frame.bytes;
  port.queued_bytes -= frame.bytes;
  network_.links().gauges().queued_bytes -= frame.bytes;
  release(port, frame, now);
  return frame;
}

void Switch::release(Port& port, Frame frame, Picoseconds now) {
  if ((unmetered_ & only(frame.priority)) != 0) return;
  if (!pfc_) {
    const uint64_t queued = port.queues[frame.priority].bytes;
    return buffer_.resize(queued + frame.bytes, queued);
  }
  if (frame.entry == Frame::kNoEntry) return;
  Port& entry = *ports_[frame.entry];
  IngressAccount& account = entry.ingress[frame.priority];
  buffer_.release(account, frame.bytes);
  if (pauses_in_force_ != 0 && (entry.pausing & only(frame.priority)) != 0 &&
      buffer_.may_resume(account, entry.allowance)) {
    send_pause(entry, frame.priority, false, now);
  }
}

bool Switch::should_mark(const Port& port, uint64_t queue_bytes) {
  const EcnThresholds& ecn = port.ecn;
  if (queue_bytes <= ecn.min_bytes) return false;
  return queue_bytes > ecn.max_bytes ||
         network_.marking_random().fraction() * static_cast<double>(ecn.max_bytes - ecn.min_bytes) <
             ecn.max_chance * static_cast<double>(queue_bytes - ecn.min_bytes);
}

void Switch::send(Port& port, Frame frame, Picoseconds start) {
  if ((frame.flags & Frame::kCollectsTelemetry) != 0) stamp(port, *frame.buffer->telemetry, start);
  network_.links().transmit(port, frame, start);
}

void Switch::stamp(const Port& port, wire::Telemetry& telemetry, Picoseconds start) const {
  if (telemetry.hop_count == wire::Telemetry::kMaxHops) return;
  // The gaps count, or a full link would never read as full.
  uint64_t sent = port.bytes_sent + port.packets_sent * port.serializer.gap_bytes();
  uint64_t queued = port.queued_bytes;
  if (const uint64_t unit = network_.scenario().quirks.telemetry_unit; unit != 0) {
    sent -= sent % (128 * unit);
    queued -= queued % (80 * unit);
  }
  telemetry.hops[telemetry.hop_count++] = {to_time(start), port.rate, sent, queued};
}

void Switch::send_pause(Port& port, uint8_t priority, bool pause, Picoseconds now) {
  if (!port.up()) return;
  port.pausing ^= only(priority);
  pauses_in_force_ += pause ? 1 : -1;
  network_.links().transmit_pause(port, priority, pause, now);
}

void Switch::reset(Port& port) {
  pauses_in_force_ -= std::popcount(port.pausing);
  port.pausing = 0;
  watchdog_.note(port, 0, network_.now());
  for (uint8_t priority = 0; priority < kPriorities; ++priority) flush(port, priority);
}

}  // namespace verbena::sim
