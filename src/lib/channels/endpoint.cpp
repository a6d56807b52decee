#include <cerrno>
#include <verbena/channels.hpp>

#include "core/base/units.hpp"
#include "lib/channels/progress_engine.hpp"
#include "lib/verbs/raise.hpp"

namespace verbena {
namespace {

using lib::Peer;
using lib::Reactor;
using lib::value_or_raise;

Result<> check_options(const EndpointOptions& options) {
  struct Range {
    const char* name;
    uint64_t value, least, most;
    bool may_be_zero = false;
  };
  constexpr uint64_t kGiB = channel::kMessageSizeLimit;
  for (const Range& range : {Range{"max_message_bytes", options.max_message_bytes, 1, kGiB},
                             Range{"max_channels", options.max_channels, 1, 1 << 18},
                             Range{"max_connections", options.max_connections, 1, 1 << 20},
                             Range{"receive_window_bytes", options.receive_window_bytes, 1, kGiB},
                             Range{"send_queue_bytes", options.send_queue_bytes, 1, UINT64_MAX},
                             Range{"segment_bytes", options.segment_bytes, 1024, kGiB, true},
                             Range{"quota_bytes", options.quota_bytes, 1024, kGiB, true},
                             Range{"receive_buffers", options.receive_buffers, 2, 1 << 14}}) {
    if (range.value == 0 ? range.may_be_zero : range.value >= range.least && range.value <= range.most)
      continue;
    return refuse(EINVAL, "{} is {}, and must be from {} to {}", range.name, range.value, range.least,
                  range.most);
  }
  if (options.peer_timeout != Timeout::zero() && (options.peer_timeout < std::chrono::milliseconds(10) ||
                                                  options.peer_timeout > std::chrono::hours(24))) {
    return refuse(EINVAL, "peer_timeout must be from 10 ms to 24 hours, or 0 for none");
  }
  return {};
}

int access_flags(RemoteAccess access) {
  const auto allows = [access](RemoteAccess right) {
    return (static_cast<uint32_t>(access) & static_cast<uint32_t>(right)) != 0;
  };
  return IBV_ACCESS_LOCAL_WRITE | (allows(RemoteAccess::kRead) ? IBV_ACCESS_REMOTE_READ : 0) |
         (allows(RemoteAccess::kWrite) ? IBV_ACCESS_REMOTE_WRITE : 0);
}

}  // namespace

Endpoint::Endpoint(const EndpointOptions& options) {
  value_or_raise(check_options(options));
  progress_ = value_or_raise(lib::ProgressEngine::start(options));
}

Endpoint::~Endpoint() { close(); }

bool Endpoint::close(Timeout timeout) { return progress_->close(timeout); }

uint16_t Endpoint::listen(uint16_t port, const std::string& address) {
  return value_or_raise(
      progress_->with_lock([&](Reactor& reactor) { return reactor.listen(address, port); }));
}

Connection Endpoint::connect(const std::string& host, uint16_t port, Timeout timeout) {
  if (host.empty()) lib::raise(refuse(EINVAL, "cannot connect: the host's name is empty"));
  const sockaddr_storage address = value_or_raise(lib::verbs::resolve_host(host, port));
  const auto peer = value_or_raise(
      progress_->with_lock([&](Reactor& reactor) { return reactor.connect(address, timeout); }));
  if (!progress_->wait(peer->signal(), timeout, [&] { return peer->phase() != Peer::Phase::kConnecting; })) {
    progress_->with_lock([&](Reactor&) {
      peer->end(Error{"no answer in " + format_duration(timeout), ETIMEDOUT});
    });
  }
  if (peer->phase() == Peer::Phase::kLost) lib::raise(peer->error());
  return Connection(peer);
}

std::optional<Channel> Endpoint::accept(Timeout timeout) {
  std::shared_ptr<lib::ChannelCore> core;
  progress_->wait(progress_->mailbox().accept_signal(), timeout, [&] {
    core = progress_->mailbox().take_channel();
    return core || progress_->closed();
  });
  return core ? std::optional(Channel(std::move(core))) : std::nullopt;
}

std::optional<Event> Endpoint::next_event(Timeout timeout) {
  std::optional<lib::Mailbox::Item> item = progress_->next_item(timeout);
  if (!item) return std::nullopt;
  const bool lost = item->kind == Event::Kind::kClosed && item->channel->ending == lib::Ending::kLost;
  std::string error = lost ? item->channel->peer->error().message : std::string();
  Message message(item->message, item->channel);
  return Event{item->kind, Channel(std::move(item->channel)), std::move(message), std::move(error)};
}

int Endpoint::descriptor() { return value_or_raise(progress_->mailbox().descriptor()); }

Region Endpoint::register_memory(std::span<std::byte> memory, RemoteAccess access) {
  if (memory.empty()) lib::raise(refuse(EINVAL, "cannot register 0 bytes"));
  const lib::Device* device =
      value_or_raise(progress_->with_lock([](Reactor& reactor) { return reactor.open_device(); }));
  auto registration =
      value_or_raise(lib::verbs::register_memory(device->domain(), memory, access_flags(access)));
  return Region(
      std::make_shared<lib::RegionCore>(lib::RegionCore{progress_, std::move(registration), access}));
}

Statistics Endpoint::statistics() const {
  Statistics statistics;
  progress_->with_lock([&](const Reactor& reactor) {
    statistics.unhandled_bytes = progress_->mailbox().unhandled_bytes();
    statistics.peak_unhandled_bytes = progress_->mailbox().peak_unhandled_bytes();
    for (const auto& peer : reactor.live_peers()) {
      if (peer->identifier()->qp != nullptr) ++statistics.queue_pairs;
      statistics.channels += peer->channel_count();
    }
  });
  return statistics;
}

Channel Connection::open_channel(const ChannelOptions& options) const {
  // Values too large for their fields stay too large, so that the session refuses them.
  const channel::Share share{static_cast<uint8_t>(std::min<unsigned>(options.priority, UINT8_MAX)),
                             static_cast<uint16_t>(std::min<unsigned>(options.weight, UINT16_MAX))};
  return Channel(
      value_or_raise(peer_->progress().with_lock([&](Reactor&) { return peer_->open_channel(share); })));
}

bool Connection::close(Timeout timeout) const { return peer_->progress().close_peers({peer_}, timeout); }

bool Connection::is_open() const { return !peer_->over(); }

std::string Connection::peer_address() const { return peer_->address(); }

size_t Connection::max_message_bytes() const { return peer_->max_message_bytes(); }

std::span<std::byte> Region::bytes() const {
  return {static_cast<std::byte*>(core_->registration->addr), core_->registration->length};
}

RemoteMemory Region::remote() const {
  return {reinterpret_cast<uintptr_t>(bytes().data()), bytes().size(), core_->registration->rkey,
          static_cast<uint32_t>(core_->access)};
}

}  // namespace verbena
