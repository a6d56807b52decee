#include "core/engine/reliable/requester.hpp"

#include "core/engine/reliable/batch_builder.hpp"
#include "core/engine/reliable/completer.hpp"
#include "core/engine/transfer.hpp"

namespace verbena::engine {
namespace {

// Half of the PSN space may be outstanding; a selective NAK can describe far less.
constexpr uint64_t kMaxOutstanding = (Psn::kMask + 1) / 2 - 1;
constexpr uint64_t kMaxOutstandingSelective = wire::SelectiveNak::kMaxSpan;

/// How far the newest packet may be ahead of the oldest.
uint64_t max_outstanding(const RecoveryConfig& config, bool selective, uint32_t mtu) {
  if (!selective) return kMaxOutstanding;
  if (config.mode != Recovery::kIrn || config.irn.window_bytes == 0) return kMaxOutstandingSelective;
  return std::clamp<uint64_t>(config.irn.window_bytes / mtu, 1, kMaxOutstandingSelective);
}

void describe_fetch(const Stream& stream, const Work& work, Span span, wire::Packet& packet) {
  if (work.verb != Verb::kRead) return describe_atomic(work, packet);
  const uint32_t offset = stream.offset_in(work, span.first);
  packet.opcode = wire::Opcode::kReadRequest;
  packet.remote_address = work.remote_address + offset;
  packet.remote_key = work.remote_key;
  packet.dma_length = stream.offset_in(work, span.end) - offset;
}

}  // namespace

Requester::Requester(QueuePair& queue_pair, const Route& route)
    : Timed(queue_pair.device.timers),
      queue_pair_(queue_pair),
      tx_queue_(queue_pair.device.tx_queues[route.tx_queue]),
      stream_(queue_pair.sends, queue_pair.attributes.mtu),
      round_trip_(route.round_trip),
      throttle_(tx_queue_, stream_.mtu) {}

void Requester::start() {
  stream_.start(queue_pair_.attributes.send_psn);
  throttle_.start(queue_pair_.device.host.make_controller(queue_pair_.number, queue_pair_.attributes),
                  round_trip_);
  if (selective_) selective_->reset();
}

void Requester::enable_selective(const Route& route) {
  selective_ = std::make_unique<SelectiveRequester>(queue_pair_, route, stream_, round_trip_);
}

void Requester::stop() {
  unlink();
  cancel_alarm();
  throttle_.stop();
  if (selective_) selective_->reset();
}

[[gnu::flatten]] Turn Requester::take_turn(PacketSink& sink, Time now) {
  if (timer_.pauses(now)) return Turn::kIdle;
  if (const Time release = throttle_.release_time(); now < release) {
    set_alarm(release);
    return Turn::kIdle;
  }
  if (has_resends()) [[unlikely]] {
    if (resend(sink, now)) return Turn::kMore;
    if (has_resends()) return Turn::kIdle;
  }

  SendQueue& sends = queue_pair_.sends;
  if (stream_.position == sends.started()) {
    const Turn turn = start_next(now);
    if (stream_.position == sends.started()) return turn;
  }
  Work& work = sends.at(stream_.position);
  if (work.status != Status::kSuccess) [[unlikely]] {
    if (stream_.position == sends.head()) finish_locally(queue_pair_, now);
    return Turn::kIdle;
  }
  return send_next(work, sink, now);
}

Turn Requester::start_next(Time now) {
  SendQueue& sends = queue_pair_.sends;
  if (!queue_pair_.has_waiting_send()) return Turn::kIdle;
  Work& work = sends.at(stream_.position);
  if ((work.flags & kFence) != 0 && !stream_.read_ends.empty()) return Turn::kIdle;
  check_segments(queue_pair_, work);
  if (work.is_local() || work.status != Status::kSuccess) [[unlikely]] {
    if (stream_.position != sends.head()) return Turn::kIdle;
    finish_locally(queue_pair_, now);
    stream_.position = sends.head();
    return stopped() ? Turn::kIdle : Turn::kMore;
  }
  const bool is_one_word = work.is_atomic() || work.verb == Verb::kAtomicWrite;
  stream_.number(work, is_one_word ? 1 : wire::packets_for(work.length, stream_.mtu));
  return Turn::kMore;
}

Turn Requester::send_next(Work& work, PacketSink& sink, Time now) {
  if (const auto turn = throttle_.held_back(); turn && probes_due_ == 0) return *turn;
  const uint64_t most =
      max_outstanding(queue_pair_.device.config.recovery, selective_ != nullptr, stream_.mtu);
  const uint64_t limit = stream_.acknowledged + most;
  const bool is_new = stream_.next == stream_.highest;
  Span span{stream_.next, work.end()};
  bool must_ask = false;
  uint64_t batch_room = 1;
  if (!work.needs_response()) {
    const uint64_t stop = std::min(limit, span.first + (probes_due_ != 0 ? 1 : throttle_.room()));
    if (span.first >= stop) return Turn::kIdle;
    // What fills a window must ask for the acknowledgement that opens it.
    must_ask = stop <= span.first + sink.room_packets;
    span.end = std::min(span.end, stop);
    if (is_new) batch_room = std::min<uint64_t>(stop - span.first, tx_queue_.config.batch_packets);
  } else if (is_new) {
    // NICs take a depth of 0 for 1.
    const size_t depth = std::max<size_t>(queue_pair_.attributes.initiator_depth, 1);
    if (stream_.read_ends.size() >= depth) return Turn::kIdle;
    span.end =
        std::min(span.end, span.first + std::min(throttle_.read_piece(depth, round_trip_), (most + 3) / 4));
    if (span.end > limit) return Turn::kIdle;
  } else {
    span.end = stream_.piece_end(span.first);
  }

  span = send(work, span, must_ask, batch_room, sink, now);
  if (span.empty()) return Turn::kMore;
  if (work.needs_response() && is_new) stream_.read_ends.push_back(span.end);
  if (!stream_.in_flight()) {
    timer_.start(queue_pair_, now, probes_due_ != 0);
    set_alarm(timer_.deadline(now));
  }
  stream_.advance(span.end);
  if (probes_due_ != 0 && continue_probing(now)) return Turn::kMore;
  const bool asks = since_ack_request_ == 0;
  if (is_new)
    round_trip_.note_sent({span.first, work.needs_response() ? span.first + 1 : span.end}, asks, now);
  if (selective_ && asks && selective_->expect_answer(span.end, now)) set_alarm(selective_->deadline());
  if (span.end < work.end()) return Turn::kMidMessage;
  return stream_.position == queue_pair_.sends.tail() ? Turn::kIdle : Turn::kMore;
}

bool Requester::continue_probing(Time now) {
  if (--probes_due_ != 0 && stream_.skip_to_newest()) return true;
  probes_due_ = 0;
  throttle_.set_in_flight(in_flight(), now);
  return false;
}

bool Requester::resend(PacketSink& sink, Time now) {
  Scoreboard& scoreboard = selective_->scoreboard;
  Span span = selective_->take_probe();
  if (span.empty()) {
    // Resends take the place of what was lost, so the transmit queue's window does not hold them. In MELO as
    // published nothing does: no answer would open a window until they arrive.
    const bool is_paper = queue_pair_.device.config.recovery.mode == Recovery::kMeloPaper;
    const uint64_t room = is_paper ? kMaxOutstandingSelective : throttle_.congestion_room();
    if (room == 0 || scoreboard.lost() == 0) return false;
    span = scoreboard.due(std::min<uint64_t>(room, wire::SelectiveAck::kPackets));
  }
  Work& work = stream_.work_of(span.first);
  span.end = std::min(span.end, work.needs_response() ? stream_.piece_end(span.first) : work.end());
  const Span sent = work.status == Status::kSuccess ? send(work, span, true, 1, sink, now) : Span{};
  if (sent.empty()) {
    // Its memory has gone. Going back brings the requester to it again, to fail in its turn.
    go_back(now);
    return true;
  }
  scoreboard.note_resent(sent, stream_.highest, now);
  selective_->expect_answer(sent.end, now);
  set_alarm(selective_->deadline());
  return true;
}

bool Requester::describe(const Work& work, Span span, const PacketSink& sink, wire::Packet& packet) const {
  packet.psn = Psn(span.first);
  if (work.needs_response()) {
    describe_fetch(stream_, work, span, packet);
    return true;
  }
  uint32_t most = work.packets > 1 ? burst_room(sink, stream_.mtu) : stream_.mtu;
  if (most > stream_.mtu)
    most = std::min<uint64_t>(most, std::min(span.end - span.first, throttle_.burst()) * stream_.mtu);
  if (!build_burst(queue_pair_, wire::Service::kReliable, work, stream_.offset_in(work, span.first), most,
                   packet))
    return false;
  if (congestion::Controller* controller = throttle_.controller();
      controller != nullptr && controller->has_receiver())
    packet.demand = controller->make_demand(packet.length, backlog(work));
  return true;
}

Span Requester::send(Work& work, Span span, bool must_ask, uint64_t batch_room, PacketSink& sink, Time now) {
  BatchBuilder builder(queue_pair_);
  wire::Packet& packet = builder.first();
  size_t sent = 0;
  if (describe(work, span, sink, packet)) {
    if (!work.needs_response()) span.end = span.first + packet.count;
    since_ack_request_ += packet.count;
    packet.ack_request = must_ask || span.end == work.end() || work.needs_response() ||
                         since_ack_request_ >= queue_pair_.device.config.ack_interval;
    if (packet.ack_request) since_ack_request_ = 0;
    if (batch_room > 1 && queue_pair_.has_waiting_send() && packet.demand == 0 &&
        span.end == stream_.numbered && BatchBuilder::may_share(work, stream_.mtu)) {
      builder.add_waiting(std::min({batch_room, throttle_.burst(), uint64_t{sink.room_packets}}));
    }
    sent = send_from_memory(queue_pair_, sink, builder.batch());
  }
  if (sent == 0) {
    work.status = Status::kLocalProtectionError;
    return {};
  }
  uint64_t bytes = stream_.offset_in(work, span.end) - stream_.offset_in(work, span.first);
  for (const wire::Packet& next : builder.batch().subspan(1, sent - 1)) {
    stream_.number(queue_pair_.sends.at(queue_pair_.sends.started()), 1);
    bytes += next.length;
  }
  span.end += sent - 1;
  if (span.first < stream_.highest) [[unlikely]] {
    queue_pair_.count_resent(std::min<uint64_t>(packet.count, stream_.resends_in(span)));
    round_trip_.note_resent(span);
  }
  if (throttle_.active()) {
    throttle_.note_sent({span.end - span.first, bytes}, now);
    set_alarm(throttle_.deadline());
  }
  return span;
}

uint64_t Requester::backlog(const Work& work) const {
  const SendQueue& sends = queue_pair_.sends;
  return stream_.numbered_bytes - stream_.next_bytes + (sends.tail() - sends.started()) * work.length +
         (selective_ ? selective_->scoreboard.lost() * stream_.mtu : 0);
}

void Requester::handle_notification(const wire::Packet& packet, Time now) {
  congestion::Controller* controller = throttle_.controller();
  if (controller == nullptr) return;
  packet.demand != 0 ? controller->handle_grant(packet.demand, now) : controller->handle_notification(now);
  reschedule(now);
}

void Requester::handle_answer(const wire::Packet& packet, Time now) {
  const uint64_t before = stream_.acknowledged;
  const uint64_t lost_before = selective_ ? selective_->scoreboard.lost() : 0;
  Completer completer(queue_pair_, stream_, selective_.get(), now);
  const Completer::Verdict verdict = completer.handle(packet);
  if (verdict == Completer::Verdict::kStale) return timer_.note_stale_answer(now);
  if (stopped()) return;

  if (stream_.next < stream_.acknowledged || stream_.position < queue_pair_.sends.head())
    stream_.seek(stream_.acknowledged);
  const Duration round_trip = round_trip_.note_answer(completer.cause(), stream_.acknowledged, now);
  if (round_trip != Duration{}) timer_.adapt(queue_pair_, round_trip_);
  bool progress = stream_.acknowledged != before;
  if (selective_)
    progress = selective_->note_answer(progress || packet.trimmed, round_trip != Duration{}, now);
  if (progress) timer_.note_progress(queue_pair_, stream_.in_flight() != 0, now);

  if (verdict == Completer::Verdict::kGoBack) {
    const uint64_t bytes = stream_.next_bytes - stream_.bytes_before(stream_.acknowledged);
    go_back(now);
    throttle_.note_loss({.bytes = bytes, .goes_back = true}, now);
  } else if (verdict == Completer::Verdict::kNotReady) {
    if (!obey(timer_.handle_rnr_nak(queue_pair_, packet.syndrome, now), Status::kRnrRetryExceeded, now))
      return;
  } else if (packet.trimmed && selective_) {
    report_losses(lost_before, true, now);
  }
  if (throttle_.active()) give_feedback(packet, round_trip, now);
  if (selective_ && selective_->scoreboard.has_holes()) [[unlikely]] {
    if (!packet.trimmed) report_losses(lost_before, false, now);
    detect_losses(now);
  }
  reschedule(now);
}

void Requester::give_feedback(const wire::Packet& answer, Duration round_trip, Time now) {
  const uint64_t known = edge();
  const uint64_t passed = stream_.bytes_before(known);
  Volume arrived{known - stream_.first, passed};
  Volume flying{stream_.next - known, stream_.next_bytes - passed};
  if (selective_ && selective_->scoreboard.has_holes()) [[unlikely]] {
    const uint64_t holes = selective_->scoreboard.holes();
    arrived = {arrived.packets - holes, passed - std::min(passed, holes * mean_bytes())};
    flying = in_flight();
  }
  const bool marked = answer.congestion_echo || (answer.congestion_experienced && answer.length != 0);
  // A trimmed packet has been reported as a loss, and its short way measures nothing.
  if (answer.trimmed && selective_ && arrived.packets == throttle_.arrived().packets) return;
  throttle_.note_answer({passed, stream_.next_bytes, marked, round_trip, answer.telemetry}, arrived, flying,
                        round_trip_, now);
}

void Requester::detect_losses(Time now) {
  const uint64_t lost_before = selective_->scoreboard.lost();
  selective_->detect_losses(now) ? report_losses(lost_before, false, now) : go_back(now);
}

void Requester::report_losses(uint64_t lost_before, bool trimmed, Time now) {
  const uint64_t lost = selective_->scoreboard.lost();
  if (lost <= lost_before || !throttle_.active()) return;
  throttle_.set_in_flight(in_flight(), now);
  throttle_.note_loss({(lost - lost_before) * mean_bytes(), trimmed}, now);
}

uint64_t Requester::edge() const {
  return selective_ ? std::clamp(selective_->scoreboard.edge(), stream_.acknowledged, stream_.next)
                    : stream_.acknowledged;
}

uint64_t Requester::mean_bytes() const {
  const uint64_t packets = stream_.in_flight();
  return packets == 0
             ? 0
             : (stream_.next_bytes - stream_.bytes_before(stream_.acknowledged) + packets - 1) / packets;
}

Volume Requester::in_flight() const {
  const uint64_t known = edge();
  if (!selective_) return {stream_.next - known, stream_.next_bytes - stream_.bytes_before(known)};
  const Scoreboard& scoreboard = selective_->scoreboard;
  const uint64_t packets = stream_.next - known + scoreboard.holes();
  if (packets <= scoreboard.lost()) return {};
  const uint64_t mean = mean_bytes();
  const uint64_t bytes = stream_.next_bytes - stream_.bytes_before(known) + scoreboard.holes() * mean;
  return {packets - scoreboard.lost(), bytes - std::min(bytes, scoreboard.lost() * mean)};
}

void Requester::handle_timer(Time now) {
  const AckTimer::Verdict verdict = timer_.handle_timer(queue_pair_, now);
  if (!obey(verdict, Status::kRetryExceeded, now)) return;
  if (verdict == AckTimer::Verdict::kResend) {
    probes_due_ = tx_queue_.config.probes_after_timeout && !selective_ ? 2 : 0;
    throttle_.note_timeout(now);
    queue_pair_.device.host.handle_timeout(queue_pair_.number);
  }
  throttle_.handle_timer(now);
  if (selective_ && now >= selective_->deadline()) {
    const uint64_t lost_before = selective_->scoreboard.lost();
    const bool goes_on = selective_->detect_losses(now) && selective_->handle_timer(now);
    goes_on ? report_losses(lost_before, false, now) : go_back(now);
  }
  reschedule(now);
}

bool Requester::obey(AckTimer::Verdict verdict, Status status, Time now) {
  if (verdict == AckTimer::Verdict::kResend) go_back(now);
  if (verdict == AckTimer::Verdict::kGiveUp) queue_pair_.fail_send(status, now);
  return verdict != AckTimer::Verdict::kGiveUp;
}

void Requester::go_back(Time now) {
  stream_.go_back();
  timer_.stop();
  probes_due_ = 0;
  if (selective_) selective_->reset();
  throttle_.set_in_flight({}, now);
}

void Requester::reschedule(Time now) {
  set_alarm(
      std::min({timer_.deadline(now), throttle_.deadline(), selective_ ? selective_->deadline() : kNever}));
  // It may be among those that wait for the transmit queue's window.
  if (has_resends() && throttle_.waits_for_tx_queue()) unlink();
  if (stream_.position != queue_pair_.sends.tail() || has_resends()) wake();
}

}  // namespace verbena::engine
