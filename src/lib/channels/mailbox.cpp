#include "lib/channels/mailbox.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/channel/credits.hpp"
#include "lib/channels/peer.hpp"

namespace verbena::lib {

Result<int> Mailbox::descriptor() {
  const std::lock_guard lock(mutex_);
  if (!descriptor_) {
    auto created = os::adopt(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "create an event descriptor");
    if (!created) return failure_of(created);
    descriptor_ = std::move(*created);
    has_descriptor_ = true;
    update_descriptor();
  }
  return descriptor_.get();
}

void Mailbox::update_descriptor() {
  if (!descriptor_ || readable_ == (!opened_.empty() || !busy_.empty())) return;
  readable_ = !readable_;
  eventfd_t count = 1;
  if (readable_) {
    eventfd_write(descriptor_.get(), count);
  } else {
    eventfd_read(descriptor_.get(), &count);
  }
}

bool Mailbox::has_items(const ChannelCore& channel) {
  return channel.first_message != nullptr || channel.ready_notice || channel.end_notice;
}

void Mailbox::review(ChannelCore& channel) {
  if (has_items(channel)) {
    busy_.insert(channel);
    if (!channel.self) channel.self = channel.shared_from_this();
  } else {
    busy_.erase(channel);
    channel.self.reset();
  }
  update_descriptor();
}

template <typename Change>
void Mailbox::change(ChannelCore& channel, Change apply) {
  publish(1);
  {
    const std::lock_guard lock(mutex_);
    apply();
    review(channel);
  }
  channel.signal.raise();
  signal_.raise();
}

void Mailbox::add_channel(std::shared_ptr<ChannelCore> channel) {
  ChannelCore& core = *channel;
  change(core, [&] { opened_.push_back(std::move(channel)); });
  accept_signal_.raise();
}

void Mailbox::add_message(ChannelCore& channel, Buffer* message) {
  message->incoming = true;
  message->link = nullptr;
  unpublished_.emplace_back(&channel, message);
}

void Mailbox::publish(int sleepers) {
  if (unpublished_.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [channel, message] : unpublished_) {
      (channel->first_message == nullptr ? channel->first_message : channel->last_message->link) = message;
      channel->last_message = message;
      review(*channel);
    }
  }
  for (const auto& [channel, message] : unpublished_) channel->signal.raise();
  unpublished_.clear();
  signal_.raise(sleepers);
}

void Mailbox::add_progress(ChannelCore& channel) {
  channel.signal.raise();
  if (!channel.wants_ready.load() || !channel.wants_ready.exchange(false)) return;
  change(channel, [&] { channel.ready_notice = channel.ending == Ending::kNone; });
}

void Mailbox::add_end(ChannelCore& channel, Ending ending) {
  change(channel, [&] {
    if (channel.ending != Ending::kNone) return;
    channel.ending = ending;
    channel.end_notice = true;
  });
}

void Mailbox::discard(ChannelCore& channel) {
  Buffer* message = nullptr;
  change(channel, [&] {
    if (channel.ending == Ending::kNone) channel.ending = Ending::kClosedHere;
    channel.ready_notice = channel.end_notice = false;
    message = std::exchange(channel.first_message, nullptr);
  });
  while (message != nullptr) {
    count_handled(message->size);
    BufferPool::put_back(std::exchange(message, message->link));
  }
}

void Mailbox::discard_all() {
  std::unique_lock lock(mutex_);
  const auto opened = std::exchange(opened_, {});
  while (!busy_.empty()) {
    const auto channel = static_cast<ChannelCore&>(busy_.front()).self;
    lock.unlock();
    discard(*channel);
    lock.lock();
  }
  update_descriptor();
  signal_.raise();
  accept_signal_.raise();
}

std::shared_ptr<ChannelCore> Mailbox::take_channel() {
  const std::lock_guard lock(mutex_);
  if (opened_.empty()) return nullptr;
  auto channel = std::move(opened_.front());
  opened_.pop_front();
  channel->peer->note_accepted();
  update_descriptor();
  return channel;
}

Buffer* Mailbox::take_message(ChannelCore& channel, bool& at_end) {
  const std::lock_guard lock(mutex_);
  Buffer* message = channel.first_message;
  if (message != nullptr) channel.first_message = message->link;
  at_end = message == nullptr && channel.ending != Ending::kNone;
  if (at_end) channel.ready_notice = channel.end_notice = false;
  review(channel);
  return message;
}

std::optional<Mailbox::Item> Mailbox::take_item() {
  std::unique_lock lock(mutex_);
  if (!opened_.empty()) {
    lock.unlock();
    auto opened = take_channel();
    return opened ? Item{Event::Kind::kOpened, std::move(opened)} : take_item();
  }
  if (busy_.empty()) return std::nullopt;
  auto& channel = static_cast<ChannelCore&>(busy_.front());
  ++taken_;
  Item item{Event::Kind::kMessage};
  if (std::exchange(channel.ready_notice, false)) {
    item.kind = Event::Kind::kReady;
  } else if (channel.first_message != nullptr) {
    item.message = std::exchange(channel.first_message, channel.first_message->link);
  } else {
    item.kind = Event::Kind::kClosed;
    channel.end_notice = false;
  }
  const bool more = has_items(channel);
  busy_.charge_front(channel::cost_of(item.message != nullptr ? item.message->size : 0), more);
  item.more = !busy_.empty();
  item.channel = more ? channel.self : std::move(channel.self);
  update_descriptor();
  return item;
}

bool Mailbox::has_messages(const ChannelCore& channel) {
  const std::lock_guard lock(mutex_);
  return channel.first_message != nullptr;
}

bool Mailbox::is_neglected(uint64_t& seen_taken) {
  const std::lock_guard lock(mutex_);
  return std::exchange(seen_taken, taken_) == taken_ && (!opened_.empty() || !busy_.empty());
}

void Mailbox::count_arrival(uint64_t bytes) {
  unhandled_ += bytes;
  peak_unhandled_ = std::max(peak_unhandled_, unhandled_);
}

}  // namespace verbena::lib
