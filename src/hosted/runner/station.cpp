#include "hosted/runner/station.hpp"

#include <cstring>

namespace verbena::hosted {
namespace {

constexpr Picoseconds kLoopbackDelay = 1000 * sim::kNanosecond;
/// The processes of a host see each other's memory only between windows.
constexpr Picoseconds kLongestWindow = 4000 * sim::kNanosecond;
/// The most that all ports may carry in one window. Its records fit a mailbox, however small the frames.
constexpr uint32_t kWindowBytes = 1 << 20;

bool is_pause(const sim::Frame& frame) { return frame.buffer == nullptr; }
bool is_for_programs(const sim::Frame& frame) {
  return !is_pause(frame) && Slots::is_for_programs(frame.buffer->packet);
}

}  // namespace

Station::Station(sim::Host& host, sim::HostContext& context, Exchange& exchange, TurnTaker take_turn)
    : host_(host),
      network_(context.network),
      transport_(context.transport),
      exchange_(exchange),
      take_turn_(std::move(take_turn)),
      egress_(host.id(), network_, host.mac()),
      longest_window_(kLongestWindow) {
  for (const sim::HostPort& port : host.mac().ports()) {
    longest_window_ =
        std::min(longest_window_, port.own->serializer.time_for(kWindowBytes / host.mac().ports().size()));
  }
  host.attach(*this);
}

void Station::admit(uint32_t process) {
  processes_.push_back(process);
  wake_at(exchange_.processes()[process].next);
}

void Station::dismiss(uint32_t process) {
  close_device(exchange_.processes()[process]);
  std::erase(processes_, process);
}

void Station::wake_at(Picoseconds time) {
  if (time >= sim::to_picoseconds(sim::kMaxTime)) return;
  due_ = std::min(due_, time);
  host_.wake_at(time);
}

void Station::begin_wake() {
  // A link that fails or comes back changes the ports' states.
  const bool rerouted = std::exchange(routes_epoch_, network_.routes().epoch()) != routes_epoch_;
  for (const uint32_t process : rerouted ? std::span(processes_) : std::span<uint32_t>()) {
    ProcessEntry& entry = exchange_.processes()[process];
    if (entry.slot != 0) due_ = entry.next = std::min(entry.next, entry.look_at = network_.now());
  }
  if (due_ < network_.now() + sim::kNanosecond || has_due_arrival()) run_window();
  egress_.transmit(true);
}

void Station::end_wake() {
  egress_.transmit(false);
  host_.wake_at(std::min(due_, egress_.next_departure()));
}

bool Station::has_due_arrival() const {
  for (const sim::HostPort& port : host_.mac().ports()) {
    for (const sim::Frame& frame : port.far_end->on_link) {
      if (frame.time >= network_.now() + sim::kNanosecond) break;
      if (is_pause(frame) ? frame.time >= reached_ : is_for_programs(frame)) return true;
    }
  }
  return false;
}

Picoseconds Station::find_window_end() {
  const Picoseconds now = network_.now();
  Picoseconds end = std::min(now + longest_window_, network_.scheduler().changes().next());
  for (const sim::HostPort& port : host_.mac().ports()) {
    // A switch can run ahead too, which doubles the window.
    const sim::NodeId neighbour = port.far_end->node;
    const Picoseconds sent_until =
        network_.scenario().topology.is_host(neighbour) ? now : network_.switch_at(neighbour).advance();
    end = std::min(end, sent_until + port.far_end->delay);
  }
  return std::max(end, now + sim::kNanosecond);
}

void Station::take_arrivals(Picoseconds end) {
  const std::span<sim::HostPort> ports = host_.mac().ports();
  for (uint32_t port = 0; port < ports.size(); ++port) {
    sim::FrameQueue& link = ports[port].far_end->on_link;
    sim::Frame* const last =
        std::ranges::find_if(link, [&](const sim::Frame& frame) { return frame.time >= end; });
    for (const sim::Frame& frame : std::span(link.begin(), last)) {
      if (is_pause(frame) || is_for_programs(frame)) arrivals_.push_back({frame, port});
    }
    link.pop_before(
        std::remove_if(std::reverse_iterator(last), std::reverse_iterator(link.begin()), is_for_programs)
            .base());
  }
  std::erase_if(looped_back_, [&](const sim::Frame& frame) {
    if (frame.time < end) arrivals_.push_back({frame});
    return frame.time < end;
  });
  const auto time_of = [](const Arrival& arrival) { return arrival.frame.time; };
  if (!std::ranges::is_sorted(arrivals_, {}, time_of)) std::ranges::stable_sort(arrivals_, {}, time_of);
  for (const Arrival& arrival : arrivals_) {
    if (is_pause(arrival.frame)) continue;
    const wire::Packet& packet = sim::Frames::unpack(arrival.frame);
    network_.links().gauges().payload_bytes += packet.trimmed ? 0 : packet.length;
    egress_.note_arrival(packet, arrival.frame.time);
  }
}

void Station::run_window() {
  const Picoseconds end = find_window_end();
  reached_ = std::max(reached_, end);
  take_arrivals(end);
  bool goes_on = true;
  // A turn may start or end processes.
  for (const uint32_t process : std::vector(processes_)) {
    const ProcessEntry& entry = exchange_.processes()[process];
    if (!goes_on || entry.ended || (!post_arrivals(entry.slot) && entry.next >= end)) continue;
    post_port_states(entry.slot);
    exchange_.window_end = end;
    goes_on = take_turn_(process);
  }
  for (const Arrival& arrival : arrivals_) {
    if (!is_pause(arrival.frame)) network_.frames().consume(arrival.frame);
  }
  arrivals_.clear();
  due_ = kEndOfTime;
  if (!goes_on) return;
  for (const uint32_t process : processes_) wake_at(exchange_.processes()[process].next);
  for (const sim::Frame& frame : looped_back_) due_ = std::min(due_, frame.time);
}

bool Station::post_arrivals(uint32_t slot) {
  Mailbox& mailbox = exchange_.adapter.arrivals;
  mailbox.clear();
  for (const auto& [frame, port] : slot != 0 ? std::span(arrivals_) : std::span<Arrival>()) {
    Record record{.time = frame.time, .tx_queue = port * sim::kTxQueuesPerPort + frame.priority};
    if (is_pause(frame)) {
      record.kind = (frame.flags & sim::Frame::kPause) != 0 ? Record::Kind::kPause : Record::Kind::kResume;
    } else if (slots_.is_for(slot, frame.buffer->packet)) {
      record.packet = frame.buffer->packet;
    } else {
      continue;
    }
    Record* place = mailbox.prepare(record);
    if (place == nullptr) break;
    if (record.packet.payload != nullptr)
      std::memcpy(place->payload(), record.packet.payload, record.packet.length);
    mailbox.commit(*place);
  }
  return mailbox.front() != nullptr;
}

void Station::post_port_states(uint32_t slot) {
  for (size_t port = 0; port < host_.mac().ports().size(); ++port)
    exchange_.adapter.ports.at(port) = egress_.state_for(port, slot);
}

void Station::collect_departures(uint32_t entry) {
  Mailbox& mailbox = exchange_.adapter.departures;
  for (Record* record = nullptr; (record = mailbox.front()) != nullptr; mailbox.pop()) {
    if (record->kind != Record::Kind::kPacket ||
        record->packet.path.destination != sim::address_of(host_.id())) {
      egress_.add(*record, exchange_.processes()[exchange_.running].slot, entry);
      continue;
    }
    looped_back_.push_back(network_.frames().make(record->unpack(), record->tx_queue % sim::kPriorities));
    looped_back_.back().time = std::max(record->time + kLoopbackDelay, reached_);
  }
  mailbox.clear();
}

void Station::answer(Request request, const sim::Program& program) {
  ProcessEntry& process = exchange_.processes()[exchange_.running];
  DeviceRequest& asked = exchange_.adapter.request;
  const auto succeed_if = [&](bool condition) { asked.result = condition ? std::optional(0) : std::nullopt; };
  switch (request) {
    case Request::kOpenDevice: return succeed_if(open_device(process));
    case Request::kCloseDevice: return close_device(process);
    case Request::kRoute: return find_way(asked, program);
    case Request::kTouchContext:
      asked.result = host_.context_cache()->touch(wire::Qpn(asked.number), process.now);
      return;
    case Request::kClaimService: return succeed_if(slots_.claim(asked.number, process.slot));
    case Request::kReleaseService: return slots_.release(asked.number);
    default: return;
  }
}

bool Station::open_device(ProcessEntry& process) {
  const auto slot = host_.mac().ports().empty() ? std::nullopt : slots_.take();
  if (!slot) return false;
  process.slot = *slot;
  const sim::Scenario& scenario = network_.scenario();
  engine::NicConfig nic = transport_.nic_config(host_.id());
  nic.seed = process.random.next();
  // The number of the first queue pair picks paths, so it too follows from the seed.
  constexpr uint32_t kFirstNumbers = 0x4000;
  const auto offset = static_cast<uint32_t>(process.random.below(kFirstNumbers));
  nic.first_qpn = (*slot << kSlotShift) + offset;
  nic.qpn_count = (1 << kSlotShift) - offset;
  exchange_.adapter.settings = {.nic = nic,
                                .congestion = CongestionImage::of(scenario.transport.congestion),
                                .sizes = network_.sizes(),
                                .strict = sim::only(scenario.strict_priorities) - 1,
                                .pausable_tx_queues = pausable_tx_queues(scenario),
                                .concurrent_misses = sim::settings_of(scenario, host_.id()).concurrent_misses,
                                .port_count = static_cast<uint32_t>(host_.mac().ports().size()),
                                .trace_interval = scenario.trace.has_flow(sim::TraceSettings::kLastFlow)
                                                      ? sim::to_picoseconds(scenario.trace.interval)
                                                      : 0};
  exchange_.adapter.arrivals.clear();
  return true;
}

void Station::close_device(ProcessEntry& process) {
  slots_.give_back(std::exchange(process.slot, 0));
  sim::sum_counters(counters_, std::exchange(process.counters, {}));
}

void Station::find_way(DeviceRequest& request, const sim::Program& program) {
  wire::Path path = in_priority(request.path, program);
  const sim::NodeId peer = sim::node_of(path.destination);
  if (peer >= network_.scenario().topology.nodes.size()) path.destination = sim::address_of(host_.id());
  request.route = egress_.route(path, transport_.features({.node = sim::node_of(path.destination)}));
  request.context =
      transport_.context(network_.scenario().transport.congestion,
                         {host_.id(), sim::node_of(path.destination), path.source_port, sim::kRocePort},
                         egress_.line_rate(path));
  if (peer == host_.id())
    request.route.round_trip = request.context.base_round_trip = sim::to_duration(2 * kLongestWindow);
}

}  // namespace verbena::hosted
