#include "core/channel/session.hpp"

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/base/units.hpp"

namespace verbena::channel {
namespace {

using std::chrono::milliseconds;

/// Silence is counted in checks, so a process that was itself stopped does not blame its peers.
constexpr uint32_t kSilenceChecks = 8;
/// A peer that makes us answer, and takes no answers, must not fill our memory.
constexpr size_t kMaxWaitingRecords = 1 << 20;

bool is_valid(uint64_t priority, uint64_t weight) {
  return priority < kPriorityLevels && weight >= 1 && weight <= kMaxWeight;
}

}  // namespace

Session::Session(const SessionSettings& settings, Side side, CreditPool& pool, Driver& driver,
                 std::span<std::byte> frame_memory, Time now)
    : settings_(settings),
      pool_(pool),
      driver_(driver),
      scheduler_(settings.schedule, driver, frame_memory),
      next_channel_(side == Side::kConnecting ? 1 : 2),
      last_timer_(now) {
  uint64_t heartbeat = 0;
  if (settings.peer_timeout > Duration::zero()) {
    const Duration period = settings.peer_timeout / kSilenceChecks;
    heartbeat = std::clamp<int64_t>(period / milliseconds(1), 1, UINT32_MAX);
    next_silence_check_ = now + period;
  }
  control().push({RecordType::kHello, 0, {pool.initial_credit(), settings.max_message_bytes, heartbeat}});
  control().push({RecordType::kLimit, 0, {settings.max_channels}});
}

Session::~Session() {
  for (auto& entry : channels_) pool_.close(entry.second.account);
}

Session::State* Session::find(ChannelId channel) {
  const auto found = channels_.find(channel);
  return found == channels_.end() ? nullptr : &found->second;
}

Session::State& Session::add(ChannelId channel, Share share) {
  State& state = channels_.try_emplace(channel, static_cast<Debtor&>(*this), channel).first->second;
  state.egress.share = share;
  state.egress.handle_grant(peer_initial_credit_, scheduler_.outlet());
  pool_.open(state.account);
  return state;
}

Result<ChannelId> Session::open(Share share, void* owner) {
  if (!is_valid(share.priority, share.weight)) {
    return refuse(EINVAL, "a priority is from 0 to {}, and a weight from 1 to {}", kPriorityLevels - 1,
                  kMaxWeight);
  }
  if (leaving_) return refuse(ENOTCONN, "the connection is closing");
  if (greeted() && own_channels_ >= peer_max_channels_) {
    return refuse(EMFILE, "the peer allows {} open channels", peer_max_channels_);
  }
  if (next_channel_ > UINT32_MAX - 2) return refuse(EMFILE, "the connection is out of channel numbers");
  const ChannelId channel = std::exchange(next_channel_, next_channel_ + 2);
  ++own_channels_;
  control().push({RecordType::kOpen, channel, {share.priority, share.weight}});
  add(channel, share).owner = owner;
  return channel;
}

void Session::send(ChannelId channel, Parcel& parcel) {
  State* state = find(channel);
  if (state == nullptr || state->owner == nullptr || leaving_) return driver_.finish(parcel, false);
  scheduler_.enqueue(state->egress, parcel);
}

void Session::handled(ChannelId channel, uint32_t message_bytes) {
  State* state = find(channel);
  if (state == nullptr || state->discarding) return;
  pool_.handle(state->account, cost_of(message_bytes));
  if (state->close_received) advance_close(*state);
}

void Session::close(ChannelId channel) {
  State* state = find(channel);
  if (state == nullptr || state->discarding) return;
  state->owner = nullptr;
  state->discarding = true;
  pool_.handle(state->account, state->account.ready());
  advance_close(*state);
}

/// Our Close waits for our last parcel and, as an answer, until the peer's messages are handled. So a peer
/// cannot escape flow control by opening one channel after another.
void Session::advance_close(State& state) {
  const ChannelId channel = state.egress.channel();
  state.egress.close_when_empty = true;
  if (!state.close_sent && state.egress.empty() && (state.discarding || state.account.unhandled() == 0)) {
    control().push({RecordType::kClose, channel});
    state.close_sent = true;
  }
  if (!state.close_sent || !state.close_received) return;
  pool_.close(state.account);
  if (is_ours(channel)) --own_channels_;
  channels_.erase(channel);
}

void Session::say_goodbye() {
  leaving_ = true;
  for (auto next = channels_.begin(); next != channels_.end();) close((next++)->first);
}

void Session::transmit() {
  scheduler_.transmit(drained_);
  const bool goodbye = leaving_ && !goodbye_queued_ && drained_.empty() && scheduler_.queued_parcels() == 0;
  if (drained_.empty() && !goodbye) return;
  for (const ChannelId channel : drained_) advance_close(*find(channel));
  drained_.clear();
  if (goodbye) {
    control().push({RecordType::kGoodbye});
    goodbye_queued_ = true;
  }
  transmit();
}

void Session::abort() {
  scheduler_.abandon_posts();
  for (auto& entry : channels_) {
    State& state = entry.second;
    scheduler_.abandon(state.egress);
    for (; !state.landings.empty(); state.landings.pop_front()) driver_.release(state.landings.front());
    pool_.close(state.account);
  }
  channels_.clear();
}

Result<> Session::handle_timers(Time now) {
  last_timer_ = now;
  if (now >= next_heartbeat_) {
    if (scheduler_.posts_made() == posts_at_heartbeat_) scheduler_.send_heartbeat();
    posts_at_heartbeat_ = scheduler_.posts_made();
    next_heartbeat_ = now + heartbeat_interval_;
  }
  if (now < next_silence_check_) return {};
  next_silence_check_ = now + settings_.peer_timeout / kSilenceChecks;
  if (silent_checks_++ < kSilenceChecks) return {};
  return refuse(ETIMEDOUT, "it has been silent for {}", format_duration(settings_.peer_timeout));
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
  void* owner = find(account.channel())->owner;
  return owner != nullptr && driver_.has_untaken(owner);
}

Result<> Session::handle_frame(std::span<const std::byte> frame) {
  auto reader = FrameReader::open(frame);
  if (!reader) return failure_of(reader);
  silent_checks_ = 0;
  pool_.hear(*this);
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
  State* state = find(record.channel);
  const bool about_credit = record.type == RecordType::kGrant || record.type == RecordType::kRecall ||
                            record.type == RecordType::kDemand;
  if (state != nullptr && record.type != RecordType::kDemand &&
      (about_credit || record.type == RecordType::kPlace)) {
    return handle_for_sender(*state, record);
  }
  if (state != nullptr && !state->close_received) return handle_for_receiver(*state, record, payload);
  // Talk of credit may cross a Close.
  if (about_credit) return {};
  return refuse(EPROTO, "a record for channel {}, which is not open", record.channel);
}

Result<> Session::handle_greeting(const Record& record) {
  if (hello_received_ && !greeted() && record.type == RecordType::kLimit && record.fields[0] > 0) {
    peer_max_channels_ = record.fields[0];
    return {};
  }
  if (hello_received_ || record.type != RecordType::kHello) return refuse(EPROTO, "a greeting out of order");
  hello_received_ = true;
  peer_initial_credit_ = record.fields[0];
  peer_max_message_bytes_ = std::min<uint64_t>(record.fields[1], kMessageSizeLimit);
  heartbeat_interval_ = milliseconds(record.fields[2]);
  if (record.fields[2] != 0) next_heartbeat_ = last_timer_ + heartbeat_interval_;
  if (peer_initial_credit_ == 0) return {};
  for (auto& entry : channels_) {
    entry.second.egress.handle_grant(peer_initial_credit_, scheduler_.outlet());
    scheduler_.review(entry.second.egress);
  }
  return {};
}

Result<> Session::handle_open(const Record& record) {
  if (is_ours(record.channel) || record.channel <= last_peer_channel_) {
    return refuse(EPROTO, "an opening of channel {}, which is not its next", record.channel);
  }
  if (!is_valid(record.fields[0], record.fields[1])) {
    return refuse(EPROTO, "a channel of priority {} and weight {}", record.fields[0], record.fields[1]);
  }
  if (channels_.size() - own_channels_ >= settings_.max_channels) {
    return refuse(EPROTO, "more than {} open channels", settings_.max_channels);
  }
  last_peer_channel_ = record.channel;
  const Share share{static_cast<uint8_t>(record.fields[0]), static_cast<uint16_t>(record.fields[1])};
  State& state = add(record.channel, share);
  if (leaving_) {
    close(record.channel);
  } else {
    state.owner = driver_.handle_open(record.channel, share);
  }
  return {};
}

Result<> Session::handle_for_sender(State& state, const Record& record) {
  if (record.type == RecordType::kGrant) {
    state.egress.handle_grant(record.fields[0], scheduler_.outlet());
  } else if (record.type == RecordType::kRecall) {
    state.egress.handle_recall(scheduler_.outlet());
  } else if (!state.egress.handle_place({record.fields[0], static_cast<uint32_t>(record.fields[1])})) {
    return refuse(EPROTO, "a place on channel {} that was not asked for", record.channel);
  }
  scheduler_.review(state.egress);
  return {};
}

Result<> Session::handle_for_receiver(State& state, const Record& record,
                                      std::span<const std::byte> payload) {
  switch (record.type) {
    case RecordType::kData: return handle_data(state, payload);
    case RecordType::kOffer: return handle_offer(state, record.fields[0]);
    case RecordType::kWritten: return handle_written(state);
    case RecordType::kDemand: return handle_demand(state, record);
    default: return handle_close(state);
  }
}

Result<> Session::handle_data(State& state, std::span<const std::byte> payload) {
  if (payload.size() > settings_.max_message_bytes)
    return refuse(EPROTO, "a message of {} bytes", payload.size());
  const uint64_t cost = cost_of(payload.size());
  if (auto spent = pool_.spend(state.account, cost); !spent) return spent;
  pool_.arrive(state.account, cost);
  if (state.discarding) {
    pool_.handle(state.account, cost);
  } else {
    driver_.deliver(state.owner, payload);
  }
  return {};
}

Result<> Session::handle_offer(State& state, uint32_t size) {
  if (size <= kMaxFramedBytes || size > settings_.max_message_bytes) {
    return refuse(EPROTO, "an offer of {} bytes", size);
  }
  if (auto spent = pool_.spend(state.account, cost_of(size)); !spent) return spent;
  const auto landing = driver_.allocate_landing(size);
  if (!landing) return failure_of(landing);
  state.landings.push_back(*landing);
  control().push({RecordType::kPlace, state.egress.channel(), {landing->place.address, landing->place.key}});
  return {};
}

Result<> Session::handle_written(State& state) {
  if (state.landings.empty()) return refuse(EPROTO, "the end of a message that it never offered");
  const Landing landing = state.landings.front();
  state.landings.pop_front();
  pool_.arrive(state.account, cost_of(landing.size));
  if (state.discarding) {
    driver_.release(landing);
    pool_.handle(state.account, cost_of(landing.size));
  } else {
    driver_.deliver(state.owner, landing);
  }
  return {};
}

Result<> Session::handle_demand(State& state, const Record& record) {
  if (record.fields[2] > cost_of(settings_.max_message_bytes)) {
    return refuse(EPROTO, "a demand for {} bytes of credit", record.fields[2]);
  }
  const auto current = pool_.demand(state.account, record.fields[0], record.fields[1], record.fields[2]);
  if (!current) return failure_of(current);
  // The grant that it has not seen may still be waiting here for a ride.
  if (!*current) control().hurry();
  return {};
}

Result<> Session::handle_close(State& state) {
  if (!state.landings.empty()) return refuse(EPROTO, "a close in the middle of a message");
  state.close_received = true;
  pool_.retire(state.account);
  if (void* owner = std::exchange(state.owner, nullptr)) driver_.handle_close(owner);
  advance_close(state);
  return {};
}

}  // namespace verbena::channel
