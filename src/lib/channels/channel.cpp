#include <algorithm>
#include <cerrno>
#include <utility>
#include <verbena/channels.hpp>

#include "lib/channels/progress_engine.hpp"
#include "lib/verbs/bounds.hpp"
#include "lib/verbs/raise.hpp"

namespace verbena {
namespace {

using lib::ChannelCore;
using lib::Ending;
using lib::RegionCore;
using lib::TransferCore;
using SubmissionKind = channel::Submission::Kind;

[[noreturn]] void raise_ended(const ChannelCore& core) {
  if (core.peer->phase() == lib::Peer::Phase::kLost) lib::raise(core.peer->error());
  if (core.ending == Ending::kClosedHere) lib::raise(refuse(EPIPE, "the channel is closed"));
  lib::raise(refuse(EPIPE, "{} has closed the channel", core.peer->address()));
}

void check_open(const ChannelCore& core) {
  if (core.ending != Ending::kNone) raise_ended(core);
}

void check_message_size(const ChannelCore& core, size_t bytes) {
  if (bytes <= core.peer->max_message_bytes()) return;
  lib::raise(refuse(EMSGSIZE, "a message of {} bytes is too large: the max_message_bytes of {} is {}", bytes,
                    core.peer->address(), core.peer->max_message_bytes()));
}

/// A bad access would stop the queue pair, and with it every channel. So what can be checked here is.
channel::Remote check_remote(const RemoteMemory& memory, uint64_t offset, size_t bytes, RemoteAccess right) {
  if (bytes > channel::kMessageSizeLimit) {
    lib::raise(refuse(EMSGSIZE, "a transfer of {} bytes is too large: the limit is 1 GiB", bytes));
  }
  if (!lib::fits(offset, bytes, memory.size)) {
    lib::raise(refuse(EINVAL, "{} bytes at offset {} do not fit the peer's region of {}", bytes, offset,
                      memory.size));
  }
  if ((memory.access & static_cast<uint32_t>(right)) == 0) {
    lib::raise(refuse(EACCES, "the peer registered its region without RemoteAccess::{}",
                      right == RemoteAccess::kRead ? "kRead" : "kWrite"));
  }
  return {memory.address + offset, memory.key};
}

std::shared_ptr<TransferCore> start_transfer(const std::shared_ptr<ChannelCore>& core,
                                             const std::shared_ptr<RegionCore>& region,
                                             std::span<const std::byte> local, SubmissionKind kind,
                                             channel::Remote remote = {}) {
  check_open(*core);
  lib::ProgressEngine& progress = core->peer->progress();
  if (region->progress.get() != &progress)
    lib::raise(refuse(EINVAL, "the region belongs to another endpoint"));
  const ibv_mr& memory = *region->registration;
  if (!lib::lies_within(local, {static_cast<std::byte*>(memory.addr), memory.length})) {
    lib::raise(refuse(EINVAL, "the {} bytes to transfer do not lie within the region", local.size()));
  }
  auto transfer = std::make_shared<TransferCore>();
  static_cast<channel::Submission&>(*transfer) = {
      const_cast<std::byte*>(local.data()), static_cast<uint32_t>(local.size()), memory.lkey, remote, kind};
  transfer->channel = core;
  transfer->region = region;
  transfer->self = transfer;
  progress.submit(transfer.get());
  return transfer;
}

/// Waits on the channel. If the time runs out, an Event::kReady follows the next progress.
template <typename Condition>
bool await_progress(ChannelCore& core, Timeout timeout, Condition condition) {
  if (condition() || core.peer->progress().wait(core.signal, timeout, condition)) return true;
  core.wants_ready = true;
  return condition();
}

}  // namespace

bool Channel::send(std::span<const std::byte> message, Timeout timeout) const {
  check_message_size(*core_, message.size());
  lib::ProgressEngine& progress = core_->peer->progress();
  const auto has_room = [&] {
    return core_->unsent_bytes < progress.options().send_queue_bytes || core_->ending != Ending::kNone;
  };
  if (!await_progress(*core_, timeout, has_room)) return false;
  check_open(*core_);
  if (progress.try_send(*core_, message)) return true;
  lib::Buffer* buffer = lib::value_or_raise(core_->peer->send_buffers().take(message.size()));
  std::copy(message.begin(), message.end(), buffer->data);
  buffer->channel = core_;
  core_->unsent_bytes += channel::cost_of(message.size());
  progress.submit(buffer);
  return true;
}

Transfer Channel::send(const Region& region, std::span<const std::byte> message) const {
  check_message_size(*core_, message.size());
  return Transfer(start_transfer(core_, region.core_, message, SubmissionKind::kMessage));
}

Transfer Channel::write(const Region& region, std::span<const std::byte> from, const RemoteMemory& to,
                        uint64_t offset) const {
  const auto remote = check_remote(to, offset, from.size(), RemoteAccess::kWrite);
  return Transfer(start_transfer(core_, region.core_, from, SubmissionKind::kWrite, remote));
}

Transfer Channel::read(const Region& region, std::span<std::byte> to, const RemoteMemory& from,
                       uint64_t offset) const {
  const auto remote = check_remote(from, offset, to.size(), RemoteAccess::kRead);
  return Transfer(start_transfer(core_, region.core_, to, SubmissionKind::kRead, remote));
}

std::optional<Message> Channel::receive(Timeout timeout) const {
  lib::ProgressEngine& progress = core_->peer->progress();
  lib::Buffer* buffer = nullptr;
  bool ended = false;
  progress.wait(core_->signal, timeout, [&] {
    buffer = progress.mailbox().take_message(*core_, ended);
    if (buffer == nullptr) progress.note_empty_poll();
    return buffer != nullptr || ended;
  });
  if (buffer != nullptr) return Message(buffer, core_);
  if (ended && core_->ending == Ending::kLost) raise_ended(*core_);
  return std::nullopt;
}

bool Channel::at_end() const {
  return core_->ending != Ending::kNone && !core_->peer->progress().mailbox().has_messages(*core_);
}

void Channel::close() const {
  core_->peer->progress().with_lock([this](lib::Reactor&) { core_->peer->close_channel(*core_); });
}

Connection Channel::connection() const { return Connection(core_->peer); }

ChannelOptions Channel::options() const { return {core_->share.priority, core_->share.weight}; }

uint64_t Channel::tag() const { return core_->tag.load(); }

void Channel::set_tag(uint64_t tag) const { core_->tag = tag; }

bool Transfer::wait(Timeout timeout) const {
  const auto over = [this] { return core_->status != TransferCore::Status::kRunning; };
  if (!await_progress(*core_->channel, timeout, over)) return false;
  if (core_->status == TransferCore::Status::kFailed) raise_ended(*core_->channel);
  return true;
}

Message::Message(lib::Buffer* buffer, const std::shared_ptr<ChannelCore>& channel) : buffer_(buffer) {
  if (buffer == nullptr) return;
  buffer->channel = channel;
  bytes_ = {buffer->data, buffer->size};
}

Message::Message(Message&& other) noexcept
    : buffer_(std::exchange(other.buffer_, nullptr)), bytes_(std::exchange(other.bytes_, {})) {}

Message& Message::operator=(Message&& other) noexcept {
  Message taken(std::move(other));
  std::swap(buffer_, taken.buffer_);
  std::swap(bytes_, taken.bytes_);
  return *this;
}

Message::~Message() {
  if (buffer_ == nullptr) return;
  // The buffer may hold the last reference to the endpoint.
  const auto core = std::move(buffer_->channel);
  core->peer->progress().handled(core, buffer_);
}

}  // namespace verbena
