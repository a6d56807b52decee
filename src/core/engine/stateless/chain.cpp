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
      tx_queue_(link.queue_pair.device.tx_queues[link.route.tx_queue]),
      for_server_(for_server),
      timer_(link.queue_pair, link.route),
      throttle_(tx_queue_, link.queue_pair.attributes.mtu) {
  const QueuePair& queue_pair = link.queue_pair;
  throttle_.start(queue_pair.device.host.make_controller(queue_pair.number, queue_pair.attributes),
                  timer_.round_trip);
}

void Chain::stop() {
  unlink();
  cancel_alarm();
  throttle_.stop();
}

std::optional<Turn> Chain::held_back(Time now) {
  if (sequence_.in_flight() >= link_.context.window) return Turn::kIdle;
  if (const auto turn = throttle_.held_back()) return turn;
  if (now >= throttle_.release_time()) return std::nullopt;
  set_alarm(throttle_.release_time());
  return Turn::kIdle;
}

Turn Chain::take_turn(PacketSink& sink, Time now) {
  if (paused_ || link_.renewing) return Turn::kIdle;
  if (std::exchange(probe_due_, false) && sequence_.in_flight() != 0) {
    // The last packet draws an answer, or a refusal if one before it is missing.
    if (!send(sequence_.next - 1, true, sink, now)) go_back(now);
    return stopped() ? Turn::kIdle : Turn::kMore;
  }
  if (sequence_.next == steps_.tail_position()) {
    Step step;
    if (!owner_.next_step(step, now)) return Turn::kIdle;
    steps_.push_back(step);
  }
  if (const auto turn = held_back(now)) return *turn;

  Step& step = steps_.at_position(sequence_.next);
  step.ticket = link_.context.ticket;
  // What fills a window must ask for the answer that opens it.
  const bool fills = sequence_.in_flight() + 1 >= link_.context.window || throttle_.room() <= 1;
  const Span sent{sequence_.next, sequence_.next + 1};
  if (!send(sent.first, fills, sink, now)) return Turn::kIdle;
  if (sequence_.resends_in(sent) == 0) timer_.round_trip.note_sent(sent, since_ack_request_ == 0, now);
  sequence_.advance(sent.end);
  next_bytes_ += step.length;
  throttle_.note_sent({1, step.length}, now);
  set_alarm(throttle_.deadline());
  rouse(now);
  return step.last ? Turn::kMore : Turn::kMidMessage;
}

bool Chain::send(uint64_t position, bool must_ask, PacketSink& sink, Time now) {
  QueuePair& queue_pair = link_.queue_pair;
  const Context& context = link_.context;
  const Step& step = steps_.at_position(position);
  wire::Packet packet{.opcode = step.is_put ? kPut : kGet, .psn = Psn(position)};
  queue_pair.address(packet);
  // Resends all ask, so that a round that ends early still makes progress.
  packet.ack_request = must_ask || step.last || !step.is_put || position < sequence_.highest ||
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
  if (position < sequence_.highest) {
    queue_pair.count_resent(1);
    timer_.round_trip.note_resent({position, position + 1});
  }
  return true;
}

void Chain::handle_answer(const wire::Packet& packet, const DataHeader& header, Time now) {
  link_.context.ticket = std::max(link_.context.ticket, header.ticket);
  const int32_t ahead = packet.psn - Psn(answered());
  const uint64_t position = answered() + ahead;
  if (header.round != round_ || ahead < 0 || position >= sequence_.next) return;
  const Step step = steps_.at_position(position);
  if (packet.opcode != (step.is_put ? kPutAnswer : kGetAnswer) ||
      (header.verdict == Verdict::kDone && packet.length != (step.is_put ? 0 : step.length))) {
    ++link_.queue_pair.device.counters.malformed_packets;
    return;
  }

  if (header.verdict == Verdict::kDone) [[likely]] {
    if (!finish_until(position + 1, packet, now)) return;
    last_put_ = header.after;
    const Duration round_trip = timer_.note_progress(answered(), sequence_.in_flight() != 0, now);
    const bool marked = packet.congestion_echo || (packet.congestion_experienced && packet.length != 0);
    throttle_.note_answer({answered_bytes_, next_bytes_, marked, round_trip, packet.telemetry},
                          {answered(), answered_bytes_},
                          {sequence_.in_flight(), next_bytes_ - answered_bytes_}, timer_.round_trip, now);
    set_alarm(std::min(timer_.deadline(now), throttle_.deadline()));
    return wake();
  }
  ++link_.queue_pair.device.counters.naks_received;
  header.verdict == Verdict::kRetry&& ahead > 0 ? handle_gap(now) : go_back(now);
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
      handle_gap(now);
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
    sequence_.acknowledge(steps_.head_position());
    answered_bytes_ += step.length;
    if (stopped()) return false;
  }
  return true;
}

void Chain::go_back(Time now) {
  if (stopped()) return;
  ++round_;
  sequence_.go_back();
  next_bytes_ = answered_bytes_;
  timer_.stop();
  throttle_.set_in_flight({}, now);
  wake();
}

void Chain::handle_gap(Time now) {
  const uint64_t bytes = next_bytes_ - answered_bytes_;
  go_back(now);
  timer_.note_loss();
  throttle_.note_loss({.bytes = bytes, .goes_back = true}, now);
}

void Chain::rouse(Time now) {
  if (sequence_.in_flight() == 0) return;
  timer_.start(now);
  set_alarm(timer_.deadline(now));
}

void Chain::handle_timer(Time now) {
  const ResendTimer::Verdict verdict = timer_.handle_timer(now);
  if (stopped()) return;
  if (verdict != ResendTimer::Verdict::kWait) {
    probe_due_ = true;
    unlink();  // A probe does not wait for the window.
  }
  if (verdict == ResendTimer::Verdict::kTimeout) throttle_.note_timeout(now);
  throttle_.handle_timer(now);
  set_alarm(std::min(timer_.deadline(now), throttle_.deadline()));
  wake();
}

}  // namespace verbena::engine::stateless
