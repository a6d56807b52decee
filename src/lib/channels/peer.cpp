#include "lib/channels/peer.hpp"

#include <array>
#include <cerrno>
#include <utility>

#include "lib/channels/progress_engine.hpp"

namespace verbena::lib {
namespace {

/// Closed channels wait for the application too, and no longer count against max_channels.
constexpr uint32_t kClosedChannelBacklog = 4096;

channel::SessionSettings session_settings(const EndpointOptions& options) {
  return {.schedule = {options.segment_bytes, options.quota_bytes},
          .max_message_bytes = static_cast<uint32_t>(options.max_message_bytes),
          .max_channels = options.max_channels,
          .peer_timeout = options.peer_timeout};
}

Error explain_status(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR: return {"it stopped answering", ETIMEDOUT};
    case IBV_WC_WR_FLUSH_ERR: return {"its queue pair was stopped", ECONNRESET};
    case IBV_WC_LOC_LEN_ERR: return {"it sent a frame that is too long", EPROTO};
    case IBV_WC_REM_ACCESS_ERR:
      return {"it refused a read or write: is its region still registered?", EACCES};
    default: return {fmt::format("a work request failed: {}", ibv_wc_status_str(status)), EIO};
  }
}

}  // namespace

Peer::Peer(std::shared_ptr<ProgressEngine> progress, verbs::Identifier identifier, std::string address)
    : progress_(std::move(progress)), address_(std::move(address)), identifier_(std::move(identifier)) {
  identifier_->context = this;
}

Result<> Peer::attach(Device& device, channel::Side side, Time now) {
  device_ = &device;
  rendezvous_buffers_.emplace(device.domain(), IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  auto memory = verbs::Memory::allocate(device.domain(), channel::kFrameMemoryBytes, IBV_ACCESS_LOCAL_WRITE);
  if (!memory) return failure_of(memory);
  frame_memory_ = std::move(*memory);
  const auto max_inline =
      verbs::create_queue_pair(identifier(), device.domain(), device.completions(), device.receives(),
                               channel::kMaxPosts, progress_->options().peer_timeout);
  if (!max_inline) return failure_of(max_inline);
  max_inline_ = *max_inline;
  session_.emplace(session_settings(progress_->options()), side, progress_->reactor().credits(), *this,
                   frame_memory_.bytes(), now);
  return {};
}

void Peer::handle_established() {
  if (!session_ || std::exchange(established_, true)) return;
  verbs::shorten_rnr_wait(identifier());
  request_transmit();
}

void Peer::handle_completion(const ibv_wc& completion, Time now) {
  if (!session_) return;
  if (completion.status != IBV_WC_SUCCESS) return end(explain_status(completion.status));
  if (completion.wr_id == Device::kSendId) {
    session_->handle_completion(now);
  } else {
    handle_frame(device_->open_frame(completion));
  }
  request_transmit();
}

void Peer::handle_frame(std::span<const std::byte> frame) {
  const auto result = session_->handle_frame(frame);
  if (!result && result.error().code == EPROTO) {
    return end(Error{"it broke the protocol: " + result.error().message, EPROTO});
  }
  if (!result) return end(result.error());
  if (fault_) return end(fault_);
  notice_greeting();
}

void Peer::notice_greeting() {
  if (phase() != Phase::kConnecting || !session_->greeted()) return;
  max_message_bytes_ = session_->peer_max_message_bytes();
  phase_ = Phase::kOpen;
  signal_.raise();
  progress_->reactor().review_timers();
}

void Peer::handle_timers(Time now) {
  if (!session_ || !established_) return;
  if (auto alive = session_->handle_timers(now); !alive) return end(alive.error());
  request_transmit();
}

Time Peer::next_deadline() const { return session_ && established_ ? session_->next_deadline() : kNever; }

bool Peer::transmit() {
  if (!session_ || !established_) return false;
  session_->transmit();
  if (!fault_ && !session_->ended()) return session_->backlogged();
  end(fault_);
  return false;
}

std::shared_ptr<ChannelCore> Peer::make_channel(channel::Share share) {
  auto channel = std::make_shared<ChannelCore>();
  channel->peer = shared_from_this();
  channel->share = share;
  return channel;
}

Result<std::shared_ptr<ChannelCore>> Peer::open_channel(channel::Share share) {
  if (phase() == Phase::kLost) return Failure(error_);
  if (!session_) return refuse(ENOTCONN, "the connection to {} is closed", address_);
  auto channel = make_channel(share);
  const auto id = session_->open(share, channel.get());
  if (!id) return failure_of(id);
  channel->id = *id;
  channels_.emplace(*id, channel);
  request_transmit();
  return channel;
}

void Peer::send(Buffer& buffer) {
  if (!session_) return finish(buffer, false);
  session_->send(buffer.channel->id, buffer);
  request_transmit();
}

bool Peer::try_send(const ChannelCore& channel, std::span<const std::byte> message) {
  if (!session_ || !established_ || !session_->try_send(channel.id, message)) return false;
  request_transmit();
  return true;
}

void Peer::handled(const ChannelCore& channel, Buffer* message) {
  progress_->mailbox().count_handled(message->size);
  if (session_) {
    session_->handled(channel.id, message->size);
    if (session_->backlogged()) request_transmit();
  }
  BufferPool::put_back(message);
}

void Peer::close_channel(ChannelCore& channel) {
  progress_->mailbox().discard(channel);
  if (!session_) return;
  session_->close(channel.id);
  channels_.erase(channel.id);
  request_transmit();
}

void Peer::say_goodbye() {
  if (phase() != Phase::kOpen) return end(Error{"it was closed here", ECONNABORTED});
  session_->say_goodbye();
  for (auto& entry : channels_) progress_->mailbox().discard(*entry.second);
  channels_.clear();
  request_transmit();
}

void Peer::end(const std::optional<Error>& cause) {
  if (over()) return;
  // After its goodbye the peer may disconnect, and that can overtake its acknowledgement of ours.
  const bool lost = cause && !(session_ && session_->peer_left());
  if (lost) {
    const char* what = phase() == Phase::kConnecting ? "cannot connect to" : "lost the connection to";
    error_ = {fmt::format("{} {}: {}", what, address_, cause->message), cause->code};
  }
  if (ibv_qp* queue_pair = identifier_->qp) {
    rdma_disconnect(identifier());
    ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
    ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE);
  }
  flushed_ = !lost && session_ && session_->said_goodbye();
  phase_ = lost ? Phase::kLost : Phase::kClosed;
  for (auto& entry : channels_)
    progress_->mailbox().add_end(*entry.second, lost ? Ending::kLost : Ending::kClosedByPeer);
  if (session_) session_->abort();
  session_.reset();
  channels_.clear();
  progress_->reactor().review_timers();
  signal_.raise();
}

void Peer::destroy_queue_pair() {
  identifier_.reset();
  frame_memory_ = {};
}

void Peer::post(const channel::Post& post) {
  static constexpr std::array kOpcodes{IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
  std::array<ibv_sge, 2> parts{};
  ibv_send_wr request{.wr_id = Device::kSendId,
                      .sg_list = parts.data(),
                      .opcode = kOpcodes[static_cast<size_t>(post.verb)],
                      .send_flags = IBV_SEND_SIGNALED};
  if (!post.head.empty()) parts[request.num_sge++] = verbs::part_of(post.head, frame_memory_.local_key());
  if (!post.body.empty()) parts[request.num_sge++] = verbs::part_of(post.body, post.body_key);
  if (!post.head.empty() && post.body.empty() && post.head.size() <= max_inline_) {
    request.send_flags |= IBV_SEND_INLINE;
  }
  request.wr.rdma = {post.remote.address, post.remote.key};
  ibv_send_wr* refused = nullptr;
  if (fault_) return;
  const auto posted = verbs::check(ibv_post_send(identifier_->qp, &request, &refused), "post a work request");
  if (!posted) fault_ = posted.error();
}

void Peer::request_transmit() { progress_->reactor().request_transmit(*this); }

void Peer::finish(channel::Submission& submission, bool sent) {
  auto& buffer = static_cast<Buffer&>(submission);
  if (buffer.pool == nullptr) {
    auto& transfer = static_cast<TransferCore&>(buffer);
    const auto self = std::move(transfer.self);
    transfer.region.reset();
    transfer.status = sent ? TransferCore::Status::kDone : TransferCore::Status::kFailed;
    return progress_->mailbox().add_progress(*transfer.channel);
  }
  const auto channel = std::move(buffer.channel);
  const uint64_t cost = channel::cost_of(buffer.size);
  BufferPool::put_back(&buffer);
  if (channel->unsent_bytes.fetch_sub(cost) >= progress_->options().send_queue_bytes) {
    progress_->mailbox().add_progress(*channel);
  }
}

void* Peer::handle_open(channel::ChannelId id, channel::Share share) {
  // The greeting may have come in this same frame, and the application may use the channel at once.
  notice_greeting();
  auto channel = make_channel(share);
  channel->id = id;
  channels_.emplace(id, channel);
  if (++unaccepted_ > progress_->options().max_channels + kClosedChannelBacklog) {
    fault_ = Error{"it opened too many channels that were not accepted", ENOBUFS};
  }
  progress_->mailbox().add_channel(channel);
  return channel.get();
}

void Peer::handle_close(void* owner) {
  auto& channel = *static_cast<ChannelCore*>(owner);
  progress_->mailbox().add_end(channel, Ending::kClosedByPeer);
  channels_.erase(channel::ChannelId{channel.id});
}

void Peer::deliver(void* owner, std::span<const std::byte> payload) {
  if (fault_) return;
  const auto buffer = device_->keep(payload);
  if (!buffer) {
    fault_ = buffer.error();
    return;
  }
  progress_->mailbox().count_arrival(payload.size());
  progress_->mailbox().add_message(*static_cast<ChannelCore*>(owner), *buffer);
}

Result<channel::RendezvousBuffer> Peer::allocate_rendezvous(uint32_t size) {
  const auto buffer = rendezvous_buffers_->take(size);
  if (!buffer) return failure_of(buffer);
  ++progress_->reactor().open_rendezvous;
  progress_->mailbox().count_arrival(size);
  return channel::RendezvousBuffer{
      {reinterpret_cast<uintptr_t>((*buffer)->data), (*buffer)->slab->remote_key()}, size, *buffer};
}

void Peer::deliver(void* owner, const channel::RendezvousBuffer& target) {
  if (fault_) return release(target);
  --progress_->reactor().open_rendezvous;
  progress_->mailbox().add_message(*static_cast<ChannelCore*>(owner), static_cast<Buffer*>(target.buffer));
}

void Peer::release(const channel::RendezvousBuffer& target) {
  --progress_->reactor().open_rendezvous;
  progress_->mailbox().count_handled(target.size);
  BufferPool::put_back(static_cast<Buffer*>(target.buffer));
}

bool Peer::has_untaken(void* owner) {
  progress_->mailbox().publish(1);
  return progress_->mailbox().has_messages(*static_cast<ChannelCore*>(owner));
}

}  // namespace verbena::lib
