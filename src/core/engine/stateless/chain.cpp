#include "core/engine/stateless/chain.hpp"

#include "core/engine/transfer.hpp"

namespace verbena::engine::stateless {

void Step::aim_at_grants(std::span<const std::byte> grants) {
  granted = true;
  target_offset = request_offset;
  for (size_t index = 0; (target = grant_at(grants, index)).length <= target_offset; ++index) {
    target_offset -= target.length;
  }
  length = std::min(length, target.length - target_offset);
}

Chain::Chain(ClientLink& link, Owner& owner, bool for_server)
    : Timed(link.queue_pair.device.timers),
      link_(link),
      owner_(owner),
      lane_(link.queue_pair.device.lanes[link.route.lane]),
      for_server_(for_server),
      silence_(link.queue_pair, link.route.round_trip),
      window_(lane_),
      congestion_(link.queue_pair.device.host.make_controller(link.queue_pair.number,
                                                              link.queue_pair.attributes.path)) {}

void Chain::stop() {
  unlink();
  cancel_alarm();
  window_.release();
}

std::optional<Turn> Chain::held_back(Time now) {
  if (next_ - answered() >= link_.context.window) return Turn::kIdle;
  if (window_.shut()) return window_.filled_alone() ? Turn::kIdle : Turn::kNeedsWindow;
  if (!congestion_) return std::nullopt;
  if (next_bytes_ - answered_bytes_ >= congestion_->window()) return Turn::kIdle;
  if (now >= congestion_->release_time()) return std::nullopt;
  set_alarm(congestion_->release_time());
  return Turn::kIdle;
}

Turn Chain::take_turn(PacketSink& sink, Time now) {
  if (paused_ || link_.renewing) return Turn::kIdle;
  if (std::exchange(probe_due_, false) && next_ > answered()) {
    // The last packet draws an answer, or a refusal if one before it is missing.
    if (!send(next_ - 1, true, sink, now)) go_back(now);
    return stopped() ? Turn::kIdle : Turn::kMore;
  }
  if (next_ == steps_.tail_position()) {
    Step step;
    if (!owner_.next_step(step, now)) return Turn::kIdle;
    steps_.push_back(step);
  }
  if (const auto turn = held_back(now)) return *turn;

  Step& step = steps_.at_position(next_);
  step.ticket = link_.context.ticket;
  // What fills a window must ask for the answer that opens it.
  const bool fills = next_ + 1 - answered() >= link_.context.window ||
                     (window_.limited() && window_.room(step.length + 1) <= 2) ||
                     (congestion_ && next_bytes_ + step.length - answered_bytes_ >= congestion_->window());
  if (!send(next_, fills, sink, now)) return Turn::kIdle;
  next_bytes_ += step.length;
  highest_ = std::max(highest_, ++next_);
  if (since_ack_request_ == 0) silence_.round_trip.note_sent(next_, now);
  update_window(now);
  rouse(now);
  return step.last ? Turn::kMore : Turn::kMidMessage;
}

bool Chain::send(uint64_t position, bool must_ask, PacketSink& sink, Time now) {
  QueuePair& queue_pair = link_.queue_pair;
  const Context& context = link_.context;
  const Step& step = steps_.at_position(position);
  wire::Packet packet{.opcode = step.is_put ? kPut : kGet, .psn = Psn(position), .sent_at = now};
  queue_pair.address(packet);
  // Resends all ask, so that a round that ends early still makes progress.
  packet.ack_request = must_ask || step.last || !step.is_put || position < highest_ ||
                       ++since_ack_request_ >= queue_pair.device.config.ack_interval;
  if (packet.ack_request) since_ack_request_ = 0;
  DataHeader header{.token = context.token ^ (step.granted ? step.target.tag : context.domain_tag),
                    .ticket = step.ticket,
                    .after = last_put_,
                    .round = round_,
                    .client = queue_pair.number,
                    .incarnation = context.incarnation,
                    .access = context.access,
                    .head = position == answered(),
                    .granted = step.granted,
                    .for_server = for_server_,
                    .target = step.target,
                    .offset = step.target_offset,
                    .length = static_cast<uint16_t>(step.length)};
  if (!step.granted) header.target.domain = context.domain;
  encode(header, packet);
  if ((step.is_put && !owner_.load(step, packet)) || !send_from_memory(queue_pair, sink, packet)) {
    owner_.handle_unreadable(step, now);
    return false;
  }
  if (position < highest_) queue_pair.count_resent(1);
  if (congestion_) congestion_->handle_sent(packet, now);
  return true;
}

void Chain::handle_answer(const wire::Packet& packet, const DataHeader& header, Time now) {
  link_.context.ticket = std::max(link_.context.ticket, header.ticket);
  const int32_t ahead = packet.psn - Psn(answered());
  const uint64_t position = answered() + ahead;
  if (header.round != round_ || ahead < 0 || position >= next_) return;
  const Step step = steps_.at_position(position);
  if (packet.opcode != (step.is_put ? kPutAnswer : kGetAnswer) ||
      (header.verdict == Verdict::kDone && packet.length != (step.is_put ? 0 : step.length))) {
    ++link_.queue_pair.device.counters.malformed_packets;
    return;
  }

  silence_.note_arrived(position + 1, now);
  if (header.verdict == Verdict::kDone) [[likely]] {
    if (!finish_until(position + 1, packet, now)) return;
    last_put_ = header.after;
    silence_.end(next_ > answered(), now);
    set_alarm(silence_.deadline());
    update_window(now);
    if (congestion_) congestion_->handle_feedback({packet, answered_bytes_, next_bytes_}, now);
    return wake();
  }
  ++link_.queue_pair.device.counters.naks_received;
  go_back(now);
  if (header.verdict == Verdict::kRenew) {
    if (!std::exchange(link_.renewing, true)) link_.channel.push({.kind = Kind::kRenew});
  } else if (header.verdict != Verdict::kRetry && ahead == 0) {
    paused_ = true;
    owner_.handle_refusal(step, header.verdict, now);
  }
}

bool Chain::finish_until(uint64_t end, const wire::Packet& answer, Time now) {
  // An answer covers the puts before it, but no earlier get. Then it counts for nothing, since only the
  // answer to a step says when the last put up to that step ran.
  for (uint64_t position = answered(); position + 1 < end; ++position) {
    if (!steps_.at_position(position).is_put) {
      go_back(now);
      return false;
    }
  }
  while (answered() < end) {
    const Step step = steps_.front();
    if (!owner_.finish(step, answer.payload, now)) {
      // Only a get is turned down, and its answer tells when the last put before it ran.
      last_put_ = decode_data_header(answer).after;
      paused_ = true;
      if (!stopped()) go_back(now);
      return false;
    }
    steps_.pop_front();
    answered_bytes_ += step.length;
    if (stopped()) return false;
  }
  return true;
}

void Chain::go_back(Time now) {
  if (stopped()) return;
  ++round_;
  silence_.round_trip.note_resent(answered(), highest_);
  next_ = answered();
  next_bytes_ = answered_bytes_;
  silence_.end(false, now);
  update_window(now);
  wake();
}

void Chain::update_window(Time now) {
  if (!window_.limited()) return;
  window_.set_in_flight(next_ - answered(), next_bytes_ - answered_bytes_, now);
  set_alarm(window_.stale_at());
}

void Chain::rouse(Time now) {
  if (next_ == answered()) return;
  silence_.begin(now);
  set_alarm(silence_.deadline());
}

void Chain::handle_timer(Time now) {
  if (silence_.handle_timer(now)) {
    probe_due_ = true;
    silence_.round_trip.note_resent(next_ - 1, next_);
    unlink();  // A probe does not wait for the window.
  }
  if (stopped()) return;
  if (now >= window_.stale_at()) window_.release();
  set_alarm(std::min(silence_.deadline(), window_.stale_at()));
  wake();
}

}  // namespace verbena::engine::stateless
