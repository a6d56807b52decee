#include "core/channel/session.hpp"

#include <algorithm>
#include <cerrno>

namespace verbena::channel {
namespace {

/// A peer that makes us answer, and takes no answers, must not fill our memory.
constexpr size_t kMaxWaitingRecords = 1 << 20;

bool is_valid(uint64_t priority, uint64_t weight) {
  return priority < kPriorityLevels && weight >= 1 && weight <= kMaxWeight;
}

}  // namespace

Session::Session(const SessionSettings& settings, Side side, CreditPool& pool, Driver& driver,
                 std::span<std::byte> frame_memory, Time now)
    : driver_(driver),
      max_channels_(settings.max_channels),
      scheduler_(settings.schedule, driver, frame_memory),
      ingress_{pool, driver, control(), settings.max_message_bytes},
      channels_(side, ingress_, *this),
      keepalive_(settings.peer_timeout, now) {
  control().push({RecordType::kHello,
                  0,
                  {pool.initial_credit(), settings.max_message_bytes, keepalive_.wanted_interval()}});
  control().push({RecordType::kLimit, 0, {settings.max_channels}});
}

void Session::set_up(Duplex& channel, Share share) {
  channel.egress.share = share;
  channel.egress.handle_grant(peer_.initial_credit, scheduler_.shared());
}

Result<ChannelId> Session::open(Share share, void* owner) {
  if (!is_valid(share.priority, share.weight)) {
    return refuse(EINVAL, "a priority is from 0 to {}, and a weight from 1 to {}", kPriorityLevels - 1,
                  kMaxWeight);
  }
  if (leaving_) return refuse(ENOTCONN, "the connection is closing");
  if (greeted() && channels_.own_count() >= peer_.max_channels) {
    return refuse(EMFILE, "the peer allows {} open channels", peer_.max_channels);
  }
  return channels_.add_own().map([&](Duplex* channel) {
    control().push({RecordType::kOpen, channel->egress.channel(), {share.priority, share.weight}});
    set_up(*channel, share);
    channel->ingress.owner = owner;
    return channel->egress.channel();
  });
}

void Session::send(ChannelId channel, Submission& submission) {
  Duplex* open = channels_.find(channel);
  if (open == nullptr || open->ingress.owner == nullptr || leaving_) return driver_.finish(submission, false);
  scheduler_.enqueue(open->egress, submission);
}

bool Session::try_send(ChannelId channel, std::span<const std::byte> message) {
  Duplex* open = channels_.find(channel);
  return open != nullptr && open->ingress.owner != nullptr && !leaving_ &&
         scheduler_.try_append(open->egress, message);
}

void Session::handled(ChannelId channel, uint32_t message_bytes) {
  Duplex* open = channels_.find(channel);
  if (open == nullptr || open->ingress.closed_here()) return;
  open->ingress.handled(message_bytes);
  if (open->ingress.closed_by_peer()) advance_close(*open);
}

void Session::close(ChannelId channel) {
  Duplex* open = channels_.find(channel);
  if (open == nullptr || open->ingress.closed_here()) return;
  open->ingress.close();
  advance_close(*open);
}

/// Our Close waits for our last submission and, as an answer, until the peer's messages are handled. So a
/// peer cannot escape flow control by opening one channel after another.
void Session::advance_close(Duplex& channel) {
  channel.egress.close_when_empty = true;
  if (!channel.close_sent && channel.egress.empty() && !channel.ingress.has_unhandled()) {
    control().push({RecordType::kClose, channel.egress.channel()});
    channel.close_sent = true;
  }
  if (channel.close_sent && channel.ingress.closed_by_peer()) channels_.erase(channel.egress.channel());
}

void Session::say_goodbye() {
  leaving_ = true;
  for (auto next = channels_.begin(); next != channels_.end();) close((next++)->first);
}

void Session::transmit() {
  scheduler_.transmit(drained_);
  const bool goodbye =
      leaving_ && !goodbye_queued_ && drained_.empty() && scheduler_.queued_submissions() == 0;
  if (drained_.empty() && !goodbye) return;
  for (const ChannelId channel : drained_) advance_close(*channels_.find(channel));
  drained_.clear();
  if (goodbye) {
    control().push({RecordType::kGoodbye});
    goodbye_queued_ = true;
  }
  transmit();
}

void Session::abort() {
  scheduler_.abandon_posts();
  for (auto& [id, channel] : channels_) {
    scheduler_.abandon(channel.egress);
    channel.ingress.abandon();
  }
  channels_.clear();
}

Result<> Session::handle_timers(Time now) {
  if (keepalive_.owes_heartbeat(scheduler_.posts_made(), now)) scheduler_.send_heartbeat();
  return keepalive_.check_peer(now);
}

void Session::grant(Account& account, uint32_t credit, bool urgent) {
  control().push({RecordType::kGrant, account.channel(), {credit}}, urgent);
  if (urgent) driver_.request_transmit();
}

void Session::recall(Account& account) {
  control().push({RecordType::kRecall, account.channel()});
  driver_.request_transmit();
}

bool Session::has_untaken(const Account& account) {
  void* owner = channels_.find(account.channel())->ingress.owner;
  return owner != nullptr && driver_.has_untaken(owner);
}

Result<> Session::handle_frame(std::span<const std::byte> frame) {
  auto reader = FrameReader::open(frame);
  if (!reader) return failure_of(reader);
  keepalive_.note_frame();
  ingress_.pool.hear(*this);
  while (!reader->at_end()) {
    const auto record = reader->next();
    if (!record) return failure_of(record);
    if (auto result = handle_record(*record, reader->payload()); !result) return result;
  }
  if (control().size() > kMaxWaitingRecords) return refuse(EPROTO, "more requests than it takes answers");
  return {};
}

Result<> Session::handle_record(const Record& record, std::span<const std::byte> payload) {
  if (!greeted() || record.type == RecordType::kHello || record.type == RecordType::kLimit) {
    return handle_greeting(record);
  }
  if (record.type == RecordType::kOpen) return handle_open(record);
  if (record.type == RecordType::kGoodbye) {
    peer_left_ = leaving_ = true;
    return {};
  }
  Duplex* open = channels_.find(record.channel);
  const bool about_credit = record.type == RecordType::kGrant || record.type == RecordType::kRecall ||
                            record.type == RecordType::kDemand;
  if (open != nullptr && record.type != RecordType::kDemand &&
      (about_credit || record.type == RecordType::kPlace))
    return handle_for_sender(open->egress, record);
  if (open != nullptr && !open->ingress.closed_by_peer()) return handle_for_receiver(*open, record, payload);
  // Talk of credit may cross a Close.
  if (about_credit) return {};
  return refuse(EPROTO, "a record for channel {}, which is not open", record.channel);
}

Result<> Session::handle_greeting(const Record& record) {
  if (peer_.hello_received && !greeted() && record.type == RecordType::kLimit && record.fields[0] > 0) {
    peer_.max_channels = record.fields[0];
    return {};
  }
  if (peer_.hello_received || record.type != RecordType::kHello)
    return refuse(EPROTO, "a greeting out of order");
  peer_.hello_received = true;
  peer_.initial_credit = record.fields[0];
  peer_.max_message_bytes = std::min<uint64_t>(record.fields[1], kMessageSizeLimit);
  keepalive_.set_interval(record.fields[2]);
  if (peer_.initial_credit == 0) return {};
  for (auto& [id, channel] : channels_) {
    channel.egress.handle_grant(peer_.initial_credit, scheduler_.shared());
    scheduler_.review(channel.egress);
  }
  return {};
}

Result<> Session::handle_open(const Record& record) {
  if (!is_valid(record.fields[0], record.fields[1])) {
    return refuse(EPROTO, "a channel of priority {} and weight {}", record.fields[0], record.fields[1]);
  }
  if (channels_.size() - channels_.own_count() >= max_channels_) {
    return refuse(EPROTO, "more than {} open channels", max_channels_);
  }
  const Share share{static_cast<uint8_t>(record.fields[0]), static_cast<uint16_t>(record.fields[1])};
  return channels_.add_peers(record.channel).map([&](Duplex* channel) {
    set_up(*channel, share);
    if (leaving_) return close(record.channel);
    channel->ingress.owner = driver_.handle_open(record.channel, share);
  });
}

Result<> Session::handle_for_sender(Egress& egress, const Record& record) {
  if (record.type == RecordType::kGrant) {
    egress.handle_grant(record.fields[0], scheduler_.shared());
  } else if (record.type == RecordType::kRecall) {
    egress.handle_recall(scheduler_.shared());
  } else if (!egress.handle_place({record.fields[0], static_cast<uint32_t>(record.fields[1])})) {
    return refuse(EPROTO, "a place on channel {} that was not asked for", record.channel);
  }
  scheduler_.review(egress);
  return {};
}

Result<> Session::handle_for_receiver(Duplex& channel, const Record& record,
                                      std::span<const std::byte> payload) {
  switch (record.type) {
    case RecordType::kData: return channel.ingress.handle_data(payload);
    case RecordType::kOffer: return channel.ingress.handle_offer(record.fields[0]);
    case RecordType::kWritten: return channel.ingress.handle_written();
    case RecordType::kDemand: return channel.ingress.handle_demand(record);
    default: return channel.ingress.handle_close().map([&] { advance_close(channel); });
  }
}

}  // namespace verbena::channel
