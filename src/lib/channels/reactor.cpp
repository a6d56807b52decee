#include "lib/channels/reactor.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

#include "lib/channels/progress_engine.hpp"

namespace verbena::lib {
namespace {

using namespace std::chrono_literals;

/// The private data of a connection request, which keeps other protocols out.
constexpr std::string_view kProtocolName = "verbena channels";
/// A stopped queue pair stays this long, so that the receives that it had taken come back by completion.
constexpr Duration kFlushTime = 200ms;
constexpr Duration kRouteTime = 5s;
constexpr size_t kPollBatch = 32;

std::span<const std::byte> protocol_name() { return std::as_bytes(std::span(kProtocolName)); }

channel::CreditSettings credit_settings(const EndpointOptions& options) {
  const size_t budget = options.cache_bytes != 0 ? options.cache_bytes : default_cache_bytes();
  return {.window = static_cast<uint32_t>(options.receive_window_bytes),
          .budget = options.credits ? budget : 0};
}

}  // namespace

Reactor::Reactor(ProgressEngine& progress, verbs::EventChannel events)
    : progress_(progress), events_(std::move(events)), credits_(credit_settings(progress.options())) {}

Result<Device*> Reactor::use_device(ibv_context* context) {
  if (!device_) {
    auto opened = Device::open(context, progress_.options());
    if (!opened) return failure_of(opened);
    device_ = std::move(*opened);
  }
  ibv_context* ours = device_->domain()->context;
  if (ours == context) return device_.get();
  return refuse(EXDEV,
                "it is reached through {}, and this endpoint uses {}: make an endpoint for each device",
                ibv_get_device_name(context->device), ibv_get_device_name(ours->device));
}

Result<Device*> Reactor::open_device() {
  if (device_) return device_.get();
  for (const auto& listener : listeners_) {
    if (listener->verbs != nullptr) return use_device(listener->verbs);
  }
  const verbs::Owned<ibv_context*, rdma_free_devices> contexts(rdma_get_devices(nullptr));
  if (!contexts || *contexts == nullptr) return verbs::no_device();
  return use_device(*contexts);
}

std::vector<std::shared_ptr<Peer>> Reactor::live_peers() const {
  std::vector<std::shared_ptr<Peer>> live;
  for (const Entry& entry : peers_) {
    if (!entry.peer->over()) live.push_back(entry.peer);
  }
  return live;
}

Result<uint16_t> Reactor::listen(const std::string& address, uint16_t port) {
  if (stopped_) return refuse(ENOTCONN, "the endpoint is closed");
  auto listener = verbs::listen(events_.get(), address, port);
  if (!listener) return failure_of(listener);
  return verbs::local_port(listeners_.emplace_back(std::move(*listener)).get());
}

Peer& Reactor::add_peer(verbs::Identifier identifier, const sockaddr* address) {
  peers_.push_back({std::make_shared<Peer>(progress_.shared_from_this(), std::move(identifier),
                                           verbs::format_address(address))});
  return *peers_.back().peer;
}

Result<std::shared_ptr<Peer>> Reactor::connect(sockaddr_storage address, Duration timeout) {
  if (stopped_) return refuse(ENOTCONN, "the endpoint is closed");
  auto identifier = verbs::create_identifier(events_.get());
  if (!identifier) return failure_of(identifier);
  Peer& peer = add_peer(std::move(*identifier), reinterpret_cast<sockaddr*>(&address));
  const auto started = verbs::start_resolving_address(peer.identifier(), address, timeout);
  if (!started) peer.end(started.error());
  return peer.shared_from_this();
}

void Reactor::stop_connecting() {
  stopped_ = true;
  listeners_.clear();
}

void Reactor::destroy_peers() {
  to_transmit_.clear();
  by_queue_pair_.clear();
  for (Entry& entry : peers_) entry.peer->destroy_queue_pair();
  peers_.clear();
}

Result<> Reactor::attach(Peer& peer, channel::Side side, Time now) {
  const auto device = use_device(peer.identifier()->verbs);
  if (!device) return failure_of(device);
  if (by_queue_pair_.size() >= device_->max_queue_pairs()) {
    return refuse(EMFILE, "this endpoint is at its limit of {} connections", device_->max_queue_pairs());
  }
  if (auto attached = peer.attach(*device_, side, now); !attached) return attached;
  by_queue_pair_[peer.identifier()->qp->qp_num] = &peer;
  return {};
}

void Reactor::handle_cm_events(Time now) {
  while (const auto event = verbs::next_event(events_.get())) {
    if (event->type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      handle_request(*event, now);
    } else if (auto* peer = static_cast<Peer*>(event->identifier->context);
               peer != nullptr && !peer->over()) {
      const auto result = handle_peer_event(*peer, *event, now);
      if (!result) peer->end(result.error());
    }
  }
}

void Reactor::handle_request(const verbs::CmEvent& event, Time now) {
  Peer& peer = add_peer(verbs::Identifier(event.identifier), rdma_get_peer_addr(event.identifier));
  const auto name = protocol_name();
  const bool ours = event.private_data.size() >= name.size() &&
                    std::equal(name.begin(), name.end(), event.private_data.begin());
  if (ours && attach(peer, channel::Side::kAccepting, now)) {
    rdma_conn_param parameters = verbs::connection_parameters(event.identifier);
    parameters.initiator_depth = std::min(parameters.initiator_depth, event.initiator_depth);
    if (rdma_accept(event.identifier, &parameters) == 0) return;
  }
  rdma_reject(event.identifier, nullptr, 0);
  peer.end(Error{"refused here", ECONNREFUSED});
}

Result<> Reactor::handle_peer_event(Peer& peer, const verbs::CmEvent& event, Time now) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED: return verbs::start_resolving_route(peer.identifier(), kRouteTime);
    case RDMA_CM_EVENT_ROUTE_RESOLVED: {
      if (auto attached = attach(peer, channel::Side::kConnecting, now); !attached) return attached;
      rdma_conn_param parameters = verbs::connection_parameters(peer.identifier(), protocol_name());
      if (rdma_connect(peer.identifier(), &parameters) != 0) return verbs::cannot("send a request");
      return {};
    }
    case RDMA_CM_EVENT_ESTABLISHED:
      peer.handle_established();
      review_timers();
      return {};
    case RDMA_CM_EVENT_ADDR_CHANGE:
    case RDMA_CM_EVENT_TIMEWAIT_EXIT: return {};
    default:
      // What arrived before it, a goodbye above all, still counts.
      for (uint32_t left = progress_.options().receive_buffers + by_queue_pair_.size() * channel::kMaxPosts;
           left > 0 && poll(now);) {
        left -= std::min<uint32_t>(left, kPollBatch);
      }
      return Failure(verbs::explain(event));
  }
}

bool Reactor::poll(Time now) {
  std::array<ibv_wc, kPollBatch> batch;
  const int count = device_ ? ibv_poll_cq(device_->completions(), batch.size(), batch.data()) : 0;
  if (count < 0) fail_all({"the completion queue failed", EIO});
  for (int index = 0; index < count; ++index) handle_completion(batch[index], now);
  if (now >= next_timer_) handle_timers(now);
  credits_.handle_timers(now);
  return count > 0;
}

void Reactor::handle_completion(const ibv_wc& completion, Time now) {
  if (const auto found = by_queue_pair_.find(completion.qp_num); found != by_queue_pair_.end()) {
    found->second->handle_completion(completion, now);
  }
  if (completion.wr_id == Device::kSendId) return;
  if (auto posted = device_->repost(completion.wr_id); !posted) fail_all(posted.error());
}

void Reactor::fail_all(const Error& error) {
  for (const auto& peer : live_peers()) peer->end(error);
}

void Reactor::handle_timers(Time now) {
  for (Entry& entry : peers_) entry.peer->handle_timers(now);
  next_timer_ = kNever;
  for (Entry& entry : peers_) {
    if (entry.peer->over() && entry.destroy_at == kNever) entry.destroy_at = now + kFlushTime;
    if (now < entry.destroy_at) {
      next_timer_ = std::min({next_timer_, entry.destroy_at, entry.peer->next_deadline()});
      continue;
    }
    if (const ibv_qp* queue_pair = entry.peer->identifier()->qp) by_queue_pair_.erase(queue_pair->qp_num);
    std::erase(to_transmit_, entry.peer.get());
    entry.peer->destroy_queue_pair();
    entry.peer.reset();
  }
  std::erase_if(peers_, [](const Entry& entry) { return !entry.peer; });
}

void Reactor::request_transmit(Peer& peer) {
  if (!peer.over() && !std::exchange(peer.awaits_transmit, true)) to_transmit_.push_back(&peer);
}

bool Reactor::transmit() {
  bool backlogged = false;
  while (!to_transmit_.empty()) {
    Peer& peer = *to_transmit_.back();
    to_transmit_.pop_back();
    peer.awaits_transmit = false;
    backlogged |= peer.transmit();
  }
  return backlogged;
}

}  // namespace verbena::lib
