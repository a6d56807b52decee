#include "sim/workloads/channels/endpoint.hpp"

#include <array>

namespace verbena::sim {
namespace {

wire::Key register_all_memory(Machine& machine) {
  return machine.nic()
      .register_region(
          {.access = engine::kLocalWrite | engine::kRemoteWrite, .length = UINT64_MAX / 2, .location = 0})
      .value();
}

engine::Segment segment_of(std::span<const std::byte> bytes, wire::Key key) {
  return {reinterpret_cast<uintptr_t>(bytes.data()), static_cast<uint32_t>(bytes.size()), key};
}

}  // namespace

ChannelPeer::ChannelPeer(ChannelEndpoint& endpoint, engine::QueuePair& queue_pair, channel::Side side)
    : endpoint_(endpoint),
      queue_pair_(queue_pair),
      frame_memory_(channel::kFrameMemoryBytes),
      session_({.schedule = endpoint.settings_.schedule, .peer_timeout = {}}, side, endpoint.credits_, *this,
               frame_memory_, endpoint.cluster_.now()) {
  request_transmit();
}

Result<channel::ChannelId> ChannelPeer::open(uint32_t number, channel::Share share, ChannelPeer& other) {
  // Ours are odd and counted from 1, so the owner's place is known before the session gives the id.
  const auto id = static_cast<channel::ChannelId>(2 * numbers_.size() + 1);
  other.numbers_[id] = number;
  request_transmit();
  return session_.open(share, &(numbers_[id] = number));
}

void ChannelPeer::send(channel::ChannelId id, std::span<std::byte> message) {
  if (spare_submissions_.empty()) spare_submissions_.push_back(&submissions_.emplace_back());
  channel::Submission& submission = *spare_submissions_.back();
  spare_submissions_.pop_back();
  submission = {message.data(), static_cast<uint32_t>(message.size())};
  session_.send(id, submission);
  request_transmit();
}

void ChannelPeer::handled(channel::ChannelId id, const Request& request) {
  endpoint_.release(*static_cast<HostBuffer*>(request.buffer));
  session_.handled(id, request.size);
}

void ChannelPeer::post(const channel::Post& post) {
  static constexpr std::array kVerbs{engine::Verb::kSend, engine::Verb::kWrite, engine::Verb::kRead};
  std::array<engine::Segment, 2> segments;
  size_t count = 0;
  if (!post.head.empty()) segments[count++] = segment_of(post.head, endpoint_.all_memory_);
  if (!post.body.empty()) segments[count++] = segment_of(post.body, endpoint_.all_memory_);
  const engine::SendRequest request{.verb = kVerbs[static_cast<size_t>(post.verb)],
                                    .segments = {segments.data(), count},
                                    .remote_address = post.remote.address,
                                    .remote_key = wire::Key{post.remote.key}};
  endpoint_.cluster_.abort_on_failure(
      endpoint_.machine_.nic().post_send(queue_pair_, request, endpoint_.cluster_.now()));
}

void ChannelPeer::request_transmit() {
  if (!std::exchange(awaits_transmit, true)) endpoint_.to_transmit_.push_back(this);
}

void ChannelPeer::deliver(void* owner, std::span<const std::byte> payload) {
  HostBuffer& frame = *endpoint_.open_frame_;
  ++frame.users;
  endpoint_.delivered_.push_back({*static_cast<uint32_t*>(owner), static_cast<uint32_t>(payload.size()),
                                  frame.address + (payload.data() - frame.bytes.get()), &frame});
}

Result<channel::RendezvousBuffer> ChannelPeer::allocate_rendezvous(uint32_t size) {
  HostBuffer& buffer = endpoint_.buffers_.take(size);
  return channel::RendezvousBuffer{
      {reinterpret_cast<uintptr_t>(buffer.bytes.get()), raw(endpoint_.all_memory_)}, size, &buffer};
}

void ChannelPeer::deliver(void* owner, const channel::RendezvousBuffer& target) {
  auto* buffer = static_cast<HostBuffer*>(target.buffer);
  endpoint_.delivered_.push_back({*static_cast<uint32_t*>(owner), target.size, buffer->address, buffer});
}

void ChannelPeer::release(const channel::RendezvousBuffer& target) {
  endpoint_.release(*static_cast<HostBuffer*>(target.buffer));
}

ChannelEndpoint::ChannelEndpoint(Cluster& cluster, NodeId host, const Settings& settings,
                                 std::function<void(const Request&)> receiver)
    : cluster_(cluster),
      machine_(cluster.machine(host)),
      settings_(settings),
      receiver_(std::move(receiver)),
      all_memory_(register_all_memory(machine_)),
      completions_(machine_.make_completion_queue([this](const auto& done) { handle_completion(done); })),
      receives_({}, settings.receive_buffers, 1),
      credits_(settings.credits) {
  while (receives_.size() < settings.receive_buffers) post_receive();
  if (settings.memory == nullptr) return;
  machine_.watch_writes([this](const void* to, size_t bytes) {
    const uint64_t address = buffers_.address_of(static_cast<const std::byte*>(to));
    if (address != 0) settings_.memory->write(address, bytes, cluster_.now());
  });
}

Endpoint ChannelEndpoint::endpoint() {
  return {machine_.id(),
          {.send_completions = &completions_,
           .receive_completions = &completions_,
           .shared_receives = &receives_,
           .send_capacity = channel::kMaxPosts,
           .max_send_segments = 2,
           .signal_all = true}};
}

ChannelPeer& ChannelEndpoint::add_link(engine::QueuePair& queue_pair, channel::Side side) {
  ChannelPeer& link =
      links_.try_emplace(engine::Nic::number(queue_pair), *this, queue_pair, side).first->second;
  flush();
  return link;
}

Result<std::pair<ChannelPeer*, ChannelPeer*>> ChannelEndpoint::connect(ChannelEndpoint& server) {
  return cluster_.connect(endpoint(), server.endpoint()).map([&](const Connection& connection) {
    return std::pair{&add_link(*connection.client, channel::Side::kConnecting),
                     &server.add_link(*connection.server, channel::Side::kAccepting)};
  });
}

void ChannelEndpoint::post_receive() {
  HostBuffer& buffer = buffers_.take(channel::kMaxFrameBytes);
  const engine::Segment segment = segment_of({buffer.bytes.get(), buffer.size}, all_memory_);
  cluster_.abort_on_failure(receives_.post({reinterpret_cast<uintptr_t>(&buffer), {&segment, 1}}));
}

void ChannelEndpoint::release(HostBuffer& buffer) {
  if (buffers_.release(buffer) && settings_.bounded_ring) post_receive();
}

void ChannelEndpoint::handle_completion(const engine::Completion& completion) {
  if (!check_completion(cluster_, completion)) return;
  ChannelPeer& link = links_.at(completion.queue_pair);
  if (completion.kind == engine::CompletionKind::kReceive) {
    open_frame_ = reinterpret_cast<HostBuffer*>(completion.id);
    cluster_.abort_on_failure(link.session().handle_frame({open_frame_->bytes.get(), completion.length}));
    release(*open_frame_);
    if (!settings_.bounded_ring) post_receive();
  } else {
    link.session().handle_completion(cluster_.now());
  }
  link.request_transmit();
  for (const Request& request : delivered_) receiver_(request);
  delivered_.clear();
  flush();
}

void ChannelEndpoint::flush() {
  credits_.handle_timers(cluster_.now());
  for (ChannelPeer* link : to_transmit_) {
    link->awaits_transmit = false;
    link->session().transmit();
  }
  to_transmit_.clear();
  if (credits_.next_deadline() >= wake_) return;
  wake_ = credits_.next_deadline();
  cluster_.at(wake_, [this, time = wake_] {
    if (time != wake_) return;
    wake_ = kNever;
    flush();
  });
}

}  // namespace verbena::sim
