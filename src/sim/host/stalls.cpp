#include "sim/host/stalls.hpp"

namespace verbena::sim {

Stalls::Stalls(const HostSettings& settings, engine::Nic& nic, Mac& mac, Completions& completions)
    : nic_(nic),
      mac_(mac),
      completions_(completions),
      cache_(settings),
      limit_(settings.concurrent_misses),
      held_frames_(mac.ports().size()) {}

void Stalls::receive(Picoseconds now) {
  ready_ = now;
  if (nic_.next_deadline() <= to_time(now)) nic_.handle_timers(to_time(now));
  hold_completions();

  receptions_.erase(receptions_.begin(), receptions_.upper_bound(now));
  while (!arrivals_.empty() && receiver_free_at() <= now) {
    ready_ = now;
    mac_.receive(arrivals_.pop(), now);
    if (ready_ > now) receptions_.insert(ready_);
    hold_completions();
  }
}

void Stalls::hold_completions() {
  completions_.drain([this](const CompletionHandler& handler, const engine::Completion& completion) {
    held_completions_.push_back({ready_, &handler, completion});
  });
}

std::optional<Stalls::HeldCompletion> Stalls::take_completion(Picoseconds now) {
  if (held_completions_.empty() || held_completions_.front().ready > now) return std::nullopt;
  const HeldCompletion held = held_completions_.front();
  held_completions_.pop_front();
  return held;
}

Picoseconds Stalls::transmit(Picoseconds now) {
  for (size_t index = 0; index < held_frames_.size(); ++index)
    transmit(mac_.ports()[index], held_frames_[index], now);
  return next_work(now);
}

void Stalls::transmit(HostPort& port, HeldFrames& held, Picoseconds now) {
  while (port.own->free_at <= now) {
    if (!held.empty() && held.begin()->first <= now) {
      const Frame frame = held.begin()->second;
      if ((port.paused() & only(frame.priority)) != 0) return;
      held.erase(held.begin());
      mac_.launch(port, frame, now);
      continue;
    }
    ready_ = now;
    const Frame* frame = held.size() < limit_ ? mac_.pull(port, to_time(now)) : nullptr;
    if (frame == nullptr) return;
    held.emplace(ready_, *frame);
  }
}

Picoseconds Stalls::next_work(Picoseconds now) const {
  Picoseconds next = completions_.pending() ? now : to_picoseconds(nic_.next_deadline());
  if (!arrivals_.empty()) next = std::min(next, receiver_free_at());
  if (!held_completions_.empty()) next = std::min(next, held_completions_.front().ready);
  for (size_t index = 0; index < held_frames_.size(); ++index) {
    const HostPort& port = mac_.ports()[index];
    const HeldFrames& held = held_frames_[index];
    const bool may_pull = held.size() < limit_ && mac_.ready_tx_queues(port) != 0;
    if (may_pull && (held.empty() || held.begin()->first > now)) next = std::min(next, port.own->free_at);
    if (held.empty()) continue;
    const auto& [ready, frame] = *held.begin();
    if (ready > now || (port.paused() & only(frame.priority)) == 0) {
      next = std::min(next, std::max(ready, port.own->free_at));
    }
  }
  return next;
}

}  // namespace verbena::sim
