#include "tools/perf/library_carrier.hpp"

#include <utility>

namespace verbena::tools::perf {
namespace {

/// Up to this size a copy is cheaper than a Transfer.
constexpr size_t kCopiedBytes = 1024;
/// A channel's tag is its number plus this. Those of other clients keep 0.
constexpr uint64_t kFirstTag = 1;

}  // namespace

LibraryCarrier::LibraryCarrier(Endpoint& endpoint, Channel control)
    : endpoint_(endpoint), control_(std::move(control)) {
  control_.set_tag(kFirstTag + kControlChannel);
}

void LibraryCarrier::add(const Channel& channel) {
  channel.set_tag(kFirstTag + channels_.size());
  channels_.push_back(channel);
}

void LibraryCarrier::send(uint32_t channel, std::span<const std::byte> bytes) {
  if (region_ && bytes.size() > kCopiedBytes) {
    channels_[channel].send(*region_, bytes);
  } else {
    channels_[channel].send(bytes);
  }
}

std::optional<Arrival> LibraryCarrier::next(Timeout timeout) {
  auto event = endpoint_.next_event(timeout);
  if (!event) return std::nullopt;
  const uint64_t tag = event->channel.tag();
  if (event->kind == Event::Kind::kOpened && event->channel.connection() == control_.connection()) {
    add(event->channel);
  } else if (tag < kFirstTag) {
    event->channel.connection().close(Timeout::zero());
  } else if (event->kind == Event::Kind::kMessage) {
    return Arrival{static_cast<uint32_t>(tag - kFirstTag), event->message.bytes(), std::move(event->message)};
  } else if (event->kind == Event::Kind::kClosed && event->channel == control_) {
    throw std::runtime_error(event->error.empty() ? "the peer stopped before the end" : event->error);
  }
  return std::nullopt;
}

std::string LibraryCarrier::await_control() {
  for (;;) {
    const auto arrival = next();
    if (arrival && arrival->channel == kControlChannel) return std::string(arrival->message.text());
    if (arrival) throw std::runtime_error("the peer sent a message that was not expected");
  }
}

}  // namespace verbena::tools::perf
