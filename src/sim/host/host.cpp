#include "sim/host/host.hpp"

#include <algorithm>
#include <cstring>

namespace verbena::sim {
namespace {

/// A sender counts its marks and bytes in flight only for a controller. This one lets a trace have them.
class PassiveController final : public engine::congestion::Controller {
  void handle_feedback(const engine::congestion::Feedback& /*feedback*/, Time /*now*/) override {}
};

}  // namespace

Host::Host(NodeId id, HostContext& context)
    : context_(context),
      network_(context.network),
      receiver_{network_.scheduler().make_alarm(id)},
      id_(id),
      tracer_(network_.scenario().trace.interval, context.flow_trace),
      paths_(id, network_),
      nic_(context.transport.nic_config(id), *this),
      mac_(id, network_, nic_, paths_, receiver_) {
  for (const HostPort& port : mac_.ports()) lead_ = std::min(lead_, port.far_end->delay);
  if (const HostSettings& settings = settings_of(network_.scenario(), id); settings.context_cache != 0) {
    stalls_ = std::make_unique<Stalls>(settings, nic_, mac_, completions_);
    lead_ = 0;
  }
}

engine::Nic& Host::nic() {
  if (!in_handler_) look_for_work();
  return nic_;
}

void Host::look_for_work() {
  due_ = std::min(due_, present());
  receiver_.alarm.set(present());
}

engine::CompletionQueue& Host::make_completion_queue(CompletionHandler handler) {
  return completions_.make_queue(std::move(handler));
}

Result<> Host::connect(engine::QueuePair& queue_pair, const Peer& peer) {
  if (mac_.ports().empty()) return fail("host {} has no link", id_);
  if (peer.node >= network_.scenario().topology.nodes.size() || peer.node == id_) {
    return fail("host {} cannot connect to node {}", id_, peer.node);
  }
  if (peer.priority >= kPriorities) return fail("there is no priority {}", peer.priority);
  const wire::Qpn number = engine::Nic::number(queue_pair);
  const engine::Attributes attributes = context_.transport.attributes(id_, peer);
  ++context_.open_queue_pairs;
  paths_.open(number, attributes.path, peer.destination_port, context_.transport.features(peer));
  if (peer.congestion != nullptr) own_congestion_[number] = peer.congestion;
  return nic().connect(queue_pair, attributes, to_time(present()));
}

void Host::close(engine::QueuePair& queue_pair) {
  const wire::Qpn number = engine::Nic::number(queue_pair);
  tracer_.end(queue_pair, present());
  nic().destroy_queue_pair(queue_pair, to_time(present()));
  --context_.open_queue_pairs;
  paths_.close(number);
  own_congestion_.erase(number);
  if (stalls_) stalls_->cache().forget(number);
}

void Host::watch_writes(std::function<void(const void*, size_t)> watcher) {
  write_watchers_.push_back(std::move(watcher));
}

void Host::begin_trace(uint32_t flow, const FlowKey& key) {
  for (const engine::QueuePair* queue_pair : nic_.queue_pairs()) {
    const wire::Path path = engine::Nic::query(*queue_pair).path;
    if (node_of(path.destination) != key.destination || path.source_port != key.source_port) continue;
    return tracer_.begin(flow, *queue_pair, paths_.port_for(key).rate, present());
  }
}

void Host::handle_route_change() {
  mac_.handle_route_change();
  look_for_work();
}

engine::Route Host::route(wire::Qpn local, const wire::Path& path, wire::Qpn /*remote*/) {
  return paths_.route(local, path);
}

std::unique_ptr<engine::congestion::Controller> Host::make_controller(wire::Qpn local,
                                                                      const engine::Attributes& attributes) {
  if (mac_.ports().empty()) return nullptr;
  const FlowKey key = paths_.key(local, attributes.path);
  const engine::congestion::Config& config = congestion_of(local);
  auto controller =
      config.make_controller(context_.transport.context(config, key, paths_.port_for(key).rate));
  if (controller || network_.scenario().trace.flows.empty()) return controller;
  return std::make_unique<PassiveController>();
}

std::unique_ptr<engine::congestion::Receiver> Host::make_receiver(wire::Qpn local,
                                                                  const engine::Attributes& attributes) {
  const FlowKey key = paths_.key(local, attributes.path);
  const Port& port = paths_.port_for(key);
  const engine::congestion::Config& config = congestion_of(local);
  return config.make_receiver(context_.transport.context(config, key, port.rate),
                              receivers_[{port.index, config.control().name}]);
}

const engine::congestion::Config& Host::congestion_of(wire::Qpn local) const {
  const auto own = own_congestion_.find(local);
  return own != own_congestion_.end() ? *own->second : network_.scenario().transport.congestion;
}

bool Host::copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  for (const auto& watcher : write_watchers_) watcher(to, bytes);
  return true;
}

void Host::handle_completion_event(engine::CompletionQueue& queue) { completions_.notify(queue); }

void Host::handle_timeout(wire::Qpn queue_pair) { paths_.handle_timeout(queue_pair, to_time(present())); }

void Host::handle_state_touch(wire::Qpn queue_pair) { stalls_->touch(queue_pair, present()); }

[[gnu::flatten]] void Host::handle_wake(Wake& wake) {
  receiver_.alarm.note_rung(wake);
  const std::span<HostPort> ports = mac_.ports();
  if (ports.empty()) return;
  now_ = present();
  if (function_ != nullptr) function_->begin_wake();
  mac_.prefetch_arrivals();
  ports.size() == 1 ? advance(ports.first<1>()) : advance(ports);
  if (function_ != nullptr) function_->end_wake();
}

Picoseconds Host::horizon() const {
  const Picoseconds appointment = std::min(context_.appointments.next(), appointments_.next());
  return network_.scheduler().horizon(context_.run_ahead ? std::min(lead_, appointment - network_.now()) : 0);
}

template <size_t kCount>
void Host::advance(std::span<HostPort, kCount> ports) {
  Stalls* const stalls = stalls_.get();
  for (Picoseconds end = horizon();;) {
    if (completions_.pending() && stalls == nullptr) [[unlikely]] {
      // Applications run in the order of their times, so the rest of the fabric must catch up first.
      if (now_ >= network_.now() + kNanosecond) return receiver_.alarm.set(now_);
      deliver_completions();
      end = horizon();
    }
    HostPort* inlet = &ports[0];
    Picoseconds free_at = inlet->own->free_at;
    for (HostPort& port : ports.subspan(1)) {
      if (port.next_arrival() < inlet->next_arrival()) inlet = &port;
      free_at = std::min(free_at, port.own->free_at);
    }
    // Without stalls, timers can wait for a free port too, since nothing could leave sooner.
    const Picoseconds due = stalls == nullptr ? std::max(due_, free_at) : due_;
    const Picoseconds arrival = inlet->next_arrival();
    if (std::min(arrival, due) >= end) return receiver_.alarm.set(std::min(arrival, std::max(due, now_)));

    now_ = std::max(now_, std::min(arrival, due));
    tracer_.catch_up(now_);
    if (arrival <= due) {
      due_ = now_;
      const Frame frame = mac_.take_arrival(*inlet);
      if (frame.buffer != nullptr) stalls == nullptr ? mac_.receive(frame, now_) : stalls->add_arrival(frame);
    } else if (stalls == nullptr) [[likely]] {
      if (nic_.next_deadline() <= to_time(now_)) nic_.handle_timers(to_time(now_));
      const Picoseconds next_frame = mac_.transmit(ports, now_);
      due_ = std::min(next_frame, to_picoseconds(nic_.next_deadline()));
    } else {
      serve_stalls();
    }
  }
}

void Host::serve_stalls() {
  stalls_->receive(now_);
  while (const auto held = stalls_->take_completion(now_)) {
    in_handler_ = true;
    (*held->handler)(held->completion);
    in_handler_ = false;
    context_.after_callback();
  }
  due_ = stalls_->transmit(now_);
}

void Host::deliver_completions() {
  in_handler_ = true;
  completions_.drain([](const CompletionHandler& handler, const engine::Completion& done) { handler(done); });
  in_handler_ = false;
  due_ = now_;
  context_.after_callback();
}

}  // namespace verbena::sim
