#include "link.hpp"

#include <cstring>
#include <stdexcept>

#include "core/base/random.hpp"

namespace verbena::channel::test {

Bytes pattern(uint64_t label, size_t size) {
  static const Bytes noise = [] {
    Bytes bytes(4 << 20);
    for (size_t at = 0; at < bytes.size(); at += 8) {
      const uint64_t word = mix(at + 1);
      std::memcpy(bytes.data() + at, &word, 8);
    }
    return bytes;
  }();
  const std::byte* first = noise.data() + mix(label) % (noise.size() - size);
  return {first, first + size};
}

End::End(const SessionSettings& settings, Side side, CreditPool& pool, Time now)
    : frame_memory_(kFrameMemoryBytes) {
  session.emplace(settings, side, pool, *this, frame_memory_, now);
}

Stream& End::open(Share share) {
  auto node = decltype(streams){{0, {}}}.extract(0);
  node.key() = node.mapped().id = session->open(share, &node.mapped()).value();
  return streams.insert(std::move(node)).position->second;
}

void End::send(ChannelId channel, Bytes message) {
  if (session->try_send(channel, message)) return;
  Outgoing& submission = outgoing_.emplace_back();
  submission.bytes = std::move(message);
  submission.data = submission.bytes.data();
  submission.size = submission.bytes.size();
  session->send(channel, submission);
}

void End::transfer(ChannelId channel, Submission::Kind kind, std::span<std::byte> bytes, std::byte* remote) {
  Submission& submission = outgoing_.emplace_back();
  submission = {
      bytes.data(), static_cast<uint32_t>(bytes.size()), 0, {reinterpret_cast<uintptr_t>(remote)}, kind};
  session->send(channel, submission);
}

Bytes End::handle(Stream& stream) {
  Bytes message = std::move(stream.inbox.front());
  stream.inbox.pop_front();
  if (session) session->handled(stream.id, message.size());
  return message;
}

void End::close(Stream& stream) {
  stream.closed_here = true;
  stream.inbox.clear();
  session->close(stream.id);
}

bool End::carry() {
  if (in_flight.empty() || !peer->session) return false;
  const Post post = in_flight.front();
  in_flight.pop_front();
  ++uncompleted;
  // Memory is read only now, as by a NIC, so that a buffer which is reused too early shows.
  auto* remote = reinterpret_cast<std::byte*>(post.remote.address);
  if (post.verb == Post::Verb::kWrite) std::copy(post.body.begin(), post.body.end(), remote);
  if (post.verb == Post::Verb::kRead) std::copy_n(remote, post.body.size(), post.body.data());
  if (post.verb != Post::Verb::kSend) return true;
  Bytes frame(post.head.begin(), post.head.end());
  frame.insert(frame.end(), post.body.begin(), post.body.end());
  if (frame.size() > kMaxFrameBytes) throw std::logic_error("a frame is larger than a receive buffer");
  peer->receive(frame);
  return true;
}

bool End::complete() {
  if (uncompleted == 0) return false;
  --uncompleted;
  session->handle_completion(completion_time_ += std::chrono::microseconds(1));
  return true;
}

void End::receive(std::span<const std::byte> frame) {
  if (const auto result = session->handle_frame(frame); !result) stop(result.error().message);
}

void End::stop(const std::string& why) {
  if (!session) return;
  error = why;
  in_flight.clear();
  uncompleted = 0;
  session->abort();
  session.reset();
  for (auto& entry : streams) entry.second.inbox.clear();
}

uint64_t End::unhandled_bytes() const {
  uint64_t bytes = 0;
  for (const Bytes& target : rendezvous_buffers_) bytes += target.size();
  for (const auto& entry : streams) {
    for (const Bytes& message : entry.second.inbox) bytes += message.size();
  }
  return bytes;
}

void End::post(const Post& post) {
  if (in_flight.size() + uncompleted >= kMaxPosts) throw std::logic_error("the send queue overflowed");
  in_flight.push_back(post);
  ++posts;
}

void End::finish(Submission& submission, bool sent) {
  failed_submissions += sent ? 0 : 1;
  const auto found =
      std::find_if(outgoing_.begin(), outgoing_.end(), [&](auto& one) { return &one == &submission; });
  if (found == outgoing_.end()) throw std::logic_error("a submission finished twice");
  if (!found->bytes.empty()) std::memset(found->bytes.data(), 0, found->bytes.size());
  outgoing_.erase(found);
}

void* End::handle_open(ChannelId channel, Share) { return &(streams[channel] = {channel}); }

void End::handle_close(void* owner) { static_cast<Stream*>(owner)->closed_by_peer = true; }

void End::deliver(void* owner, std::span<const std::byte> payload) {
  auto& stream = *static_cast<Stream*>(owner);
  Bytes message(payload.begin(), payload.end());
  if (on_delivery) return on_delivery(stream, std::move(message));
  stream.inbox.push_back(std::move(message));
}

Result<RendezvousBuffer> End::allocate_rendezvous(uint32_t size) {
  Bytes& bytes = rendezvous_buffers_.emplace_back(size);
  return RendezvousBuffer{{reinterpret_cast<uintptr_t>(bytes.data())}, size, &bytes};
}

void End::deliver(void* owner, const RendezvousBuffer& target) {
  deliver(owner, *static_cast<Bytes*>(target.buffer));
  release(target);
}

void End::release(const RendezvousBuffer& target) {
  if (rendezvous_buffers_.remove_if([&](const Bytes& bytes) { return &bytes == target.buffer; }) != 1) {
    throw std::logic_error("a rendezvous buffer came back twice");
  }
}

bool End::has_untaken(void* owner) { return !static_cast<Stream*>(owner)->inbox.empty(); }

Link::Link(const SessionSettings& settings, CreditPool& client_pool, CreditPool& server_pool, Time now)
    : client(settings, Side::kConnecting, client_pool, now),
      server(settings, Side::kAccepting, server_pool, now) {
  client.peer = &server;
  server.peer = &client;
}

bool Link::step() {
  bool moved = false;
  for (End* end : {&client, &server}) {
    if (!end->session) continue;
    end->session->transmit();
    moved |= end->carry();
    moved |= end->complete();
  }
  return moved;
}

void Link::settle() {
  while (step()) {
  }
}

}  // namespace verbena::channel::test
