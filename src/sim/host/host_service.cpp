// Moves packets and completions between the fabric, the NIC and the applications.

#include <algorithm>

#include "sim/host/host.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kCacheLineBytes = 64;
constexpr ptrdiff_t kFramesAhead = 3;

/// The packet was written a round of the fabric ago, and has left the processor's nearer caches.
void prefetch(const Cargo* cargo) {
  for (size_t offset = 0; offset < sizeof(Cargo); offset += kCacheLineBytes) {
    __builtin_prefetch(reinterpret_cast<const char*>(cargo) + offset);
  }
}

}  // namespace

[[gnu::flatten]] void Host::handle_wake(Wake& wake) {
  receiver_.alarm.note_rung(wake);
  if (outlets_.empty()) return;
  FrameQueue& link = outlets_[0].far_end->on_link;
  link.tidy();
  for (const Frame& frame : std::span(link.begin(), std::min(kFramesAhead, link.end() - link.begin())))
    prefetch(frame.cargo);
  if (stalls_) {
    advance_with_stalls();
  } else if (outlets_.size() == 1) {
    advance(std::span<Outlet, 1>(outlets_));
  } else {
    advance(std::span(outlets_));
  }
}

Picoseconds Host::horizon() const {
  const Picoseconds appointment = std::min(context_.appointments.next(), appointments_.next());
  return network_.horizon(context_.run_ahead ? std::min(shortest_delay_, appointment - network_.now()) : 0);
}

template <size_t kCount>
void Host::advance(std::span<Outlet, kCount> outlets) {
  for (Picoseconds end = horizon();;) {
    if (!notified_.empty()) [[unlikely]] {
      // Applications run in the order of their times, so the rest of the fabric must catch up first.
      if (now_ >= network_.now() + kNanosecond) return receiver_.alarm.set(now_);
      deliver_completions();
      end = horizon();
    }
    Outlet* inlet = &outlets[0];
    Picoseconds free_at = inlet->carrier->free_at;
    for (Outlet& outlet : outlets.subspan(1)) {
      if (outlet.next_arrival() < inlet->next_arrival()) inlet = &outlet;
      free_at = std::min(free_at, outlet.carrier->free_at);
    }
    // Timers can wait for a free port too, since nothing could leave sooner.
    const Picoseconds due = std::max(due_, free_at);
    const Picoseconds arrival = inlet->next_arrival();
    if (std::min(arrival, due) >= end) return receiver_.alarm.set(std::min(arrival, next_work()));

    now_ = std::max(now_, std::min(arrival, due));
    if (arrival > due) {
      serve(outlets);
    } else if (const Frame frame = take_arrival(*inlet); frame.cargo != nullptr) {
      receive(frame);
    }
  }
}

Frame Host::take_arrival(Outlet& inlet) {
  FrameQueue& link = inlet.far_end->on_link;
  if (link.end() - link.begin() > kFramesAhead) prefetch(link.begin()[kFramesAhead].cargo);
  const Frame frame = link.pop();
  due_ = now_;
  if (frame.cargo == nullptr) [[unlikely]] {
    network_.handle_pause_frame(network_.port(opposite(inlet.far_end->id)), frame);
  }
  return frame;
}

void Host::receive(Frame frame) {
  const wire::Packet& packet = Network::unpack(frame);
  network_.gauges().payload_bytes += packet.length;
  nic_.handle_packet(packet, to_time(now_));
  network_.consume(frame);
}

template <size_t kCount>
void Host::serve(std::span<Outlet, kCount> outlets) {
  const Time now = to_time(now_);
  if (nic_.next_deadline() <= now) nic_.handle_timers(now);

  Picoseconds due = kEndOfTime;
  for (size_t step = 0, index = kCount == 1 ? 0 : first_outlet_; step < outlets.size(); ++step) {
    Outlet& outlet = outlets[index];
    if (++index == outlets.size()) index = 0;
    if (outlet.carrier->free_at <= now_ && pull(outlet, now)) {
      launch(outlet, pulled_);
      first_outlet_ = index;
    }
    if (ready_lanes(outlet) != 0) due = std::min(due, outlet.carrier->free_at);
  }
  due_ = std::min(due, to_picoseconds(nic_.next_deadline()));
}

Picoseconds Host::next_work() const {
  Picoseconds free_at = kEndOfTime;
  for (const Outlet& outlet : outlets_) free_at = std::min(free_at, outlet.carrier->free_at);
  return std::max({now_, due_, free_at});
}

void Host::deliver_completions() {
  serving_ = true;
  while (!notified_.empty()) {
    Listener& listener = *notified_.back();
    notified_.pop_back();
    while (!listener.queue.empty()) {
      const engine::Completion completion = listener.queue.front();
      listener.queue.pop();
      if (stalls_) {
        stalls_->completions.push_back({stalls_->ready, &listener.handler, completion});
      } else {
        listener.handler(completion);
      }
    }
    listener.queue.arm(false);
  }
  serving_ = false;
  due_ = now_;
  context_.after_callback();
}

uint32_t Host::ready_lanes(const Outlet& outlet) const {
  const uint32_t paused = (outlet.carrier->paused | outlet.carrier->paused << kPriorities) & pausable_lanes_;
  return nic_.busy_lanes_from(engine::LaneId{outlet.first_lane}) & (only(kLanesPerPort) - 1) & ~paused;
}

bool Host::pull(Outlet& outlet, Time now) {
  room_packets = 1;
  while (const uint32_t ready = ready_lanes(outlet)) {
    const PrioritySet acknowledgements = ready >> kPriorities;
    const uint32_t lane = acknowledgements != 0
                              ? kPriorities + arbitrate(acknowledgements, strict_, outlet.last_ack)
                              : arbitrate(ready, strict_, outlet.last_data);
    pulled_priority_ = lane % kPriorities;
    nic_.transmit(engine::LaneId{outlet.first_lane + lane}, *this, now);
    if (room_packets == 0) return true;
  }
  return false;
}

bool Host::send(const wire::Packet& packet) {
  room_packets = 0;
  pulled_ = network_.make_frame(packet, pulled_priority_);
  return true;
}

void Host::launch(Outlet& outlet, Frame frame) {
  Port& port = *outlet.carrier;
  wire::Packet& packet = frame.cargo->packet;
  const size_t index = raw(packet.source_qp);
  if (index >= ways_.size() || ways_[index].epoch != network_.routes().epoch()) [[unlikely]] {
    find_itinerary(port, packet);
  }
  frame.itinerary = ways_[index].itinerary;
  frame.cargo->destination_port = ways_[index].destination_port;
  if (first_ack_bytes_ != 0) [[unlikely]] {
    skip_early_acknowledgement(packet);
  }
  network_.transmit(port, frame, now_);
}

void Host::advance_with_stalls() {
  now_ = std::max(now_, network_.now());
  for (const Picoseconds end = network_.now() + kNanosecond;;) {
    Outlet& inlet = *std::ranges::min_element(outlets_, {}, &Outlet::next_arrival);
    const Picoseconds arrival = inlet.next_arrival();
    if (std::min(arrival, due_) >= end) return receiver_.alarm.set(std::min(arrival, due_));
    now_ = std::max(now_, std::min(arrival, due_));
    if (arrival > due_) {
      serve_with_stalls();
    } else if (const Frame frame = take_arrival(inlet); frame.cargo != nullptr) {
      stalls_->arrivals.push(frame);
    }
  }
}

void Host::serve_with_stalls() {
  Stalls& stalls = *stalls_;
  const Time now = to_time(now_);
  stalls.ready = now_;
  if (nic_.next_deadline() <= now) nic_.handle_timers(now);
  if (!notified_.empty()) deliver_completions();

  stalls.receptions.erase(stalls.receptions.begin(), stalls.receptions.upper_bound(now_));
  while (!stalls.arrivals.empty() && stalls.receiver_free_at() <= now_) {
    stalls.ready = now_;
    receive(stalls.arrivals.pop());
    if (stalls.ready > now_) stalls.receptions.insert(stalls.ready);
    if (!notified_.empty()) deliver_completions();
  }

  show_completions();
  for (Outlet& outlet : outlets_) transmit_with_stalls(outlet);
  due_ = next_work_with_stalls();
}

void Host::show_completions() {
  Ring<Stalls::HeldCompletion>& completions = stalls_->completions;
  if (completions.empty()) return;
  serving_ = true;
  while (!completions.empty() && completions.front().ready <= now_) {
    const Stalls::HeldCompletion held = completions.front();
    completions.pop_front();
    (*held.handler)(held.completion);
  }
  serving_ = false;
  context_.after_callback();
}

void Host::transmit_with_stalls(Outlet& outlet) {
  HeldFrames& held = outlet.held;
  while (outlet.carrier->free_at <= now_) {
    if (!held.empty() && held.begin()->first <= now_) {
      const Frame frame = held.begin()->second;
      if ((outlet.carrier->paused & only(frame.priority)) != 0) return;
      held.erase(held.begin());
      launch(outlet, frame);
      continue;
    }
    stalls_->ready = now_;
    if (held.size() >= stalls_->limit || !pull(outlet, to_time(now_))) return;
    held.emplace(stalls_->ready, pulled_);
  }
}

Picoseconds Host::next_work_with_stalls() const {
  const Stalls& stalls = *stalls_;
  Picoseconds next = notified_.empty() ? to_picoseconds(nic_.next_deadline()) : now_;
  if (!stalls.arrivals.empty()) next = std::min(next, stalls.receiver_free_at());
  if (!stalls.completions.empty()) next = std::min(next, stalls.completions.front().ready);
  for (const Outlet& outlet : outlets_) {
    const bool may_pull = outlet.held.size() < stalls.limit && ready_lanes(outlet) != 0;
    if (may_pull && (outlet.held.empty() || outlet.held.begin()->first > now_)) {
      next = std::min(next, outlet.carrier->free_at);
    }
    if (outlet.held.empty()) continue;
    const auto& [ready, frame] = *outlet.held.begin();
    if (ready > now_ || (outlet.carrier->paused & only(frame.priority)) == 0) {
      next = std::min(next, std::max(ready, outlet.carrier->free_at));
    }
  }
  return next;
}

}  // namespace verbena::sim
