#include "core/engine/reliable/requester.hpp"

#include "core/engine/reliable/completer.hpp"
#include "core/engine/transfer.hpp"

namespace verbena::engine {
namespace {

// Half of the PSN space may be outstanding; a selective NAK can describe far less.
constexpr uint64_t kMaxOutstanding = (Psn::kMask + 1) / 2 - 1;
constexpr uint64_t kMaxOutstandingSelective = wire::SelectiveNak::kMaxSpan;
constexpr uint64_t kMaxReadPiece = 1 << 14;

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
      lane_(queue_pair.device.lanes[route.lane]),
      stream_(queue_pair.sends, queue_pair.attributes.mtu),
      throttle_(lane_) {}

void Requester::start() {
  stream_.start(queue_pair_.attributes.send_psn);
  const uint64_t pieces = std::clamp<uint64_t>(queue_pair_.attributes.initiator_depth, 1, 4);
  const uint64_t window = lane_.config.window_bytes / (stream_.mtu + lane_.config.packet_overhead);
  stream_.read_piece = lane_.config.window_bytes == 0
                           ? kMaxReadPiece
                           : std::clamp<uint64_t>(window / pieces, 1, kMaxReadPiece);
  throttle_.start(queue_pair_.device.host.make_controller(queue_pair_.number, queue_pair_.attributes.path));
}

void Requester::enable_selective(Duration round_trip) {
  selective_ = std::make_unique<SelectiveRequester>(queue_pair_.device, round_trip);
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
  if (has_repairs() && send_repair(sink, now)) return Turn::kMore;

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
  if (const auto turn = throttle_.held_back(stream_)) return *turn;
  const uint64_t limit = stream_.acknowledged + (selective_ ? kMaxOutstandingSelective : kMaxOutstanding);
  const bool is_new = stream_.next == stream_.highest;
  Span span{stream_.next, work.end()};
  bool must_ask = false;
  if (work.needs_response()) {
    span.end = stream_.piece_of(work, span.first).end;
    // NICs take a depth of 0 for 1.
    const size_t depth = std::max<size_t>(queue_pair_.attributes.initiator_depth, 1);
    if ((is_new && stream_.read_ends.size() >= depth) || span.end > limit) return Turn::kIdle;
  } else {
    const uint64_t stop = std::min(limit, span.first + (probing_ ? 1 : throttle_.room(stream_.mtu)));
    if (span.first >= stop) return Turn::kIdle;
    // What fills a window must ask for the acknowledgement that opens it.
    must_ask = stop <= span.first + sink.room_packets || throttle_.nearly_full(stream_);
    span.end = std::min(span.end, stop);
  }

  span = send(work, span, must_ask, sink, now);
  if (span.empty()) return Turn::kMore;
  if (work.needs_response() && is_new) stream_.read_ends.push_back(span.end);
  if (!stream_.in_flight()) {
    timer_.start(queue_pair_, now, probing_);
    set_alarm(timer_.deadline(now));
  }
  stream_.advance(work, span.end);
  const bool skipped = std::exchange(probing_, false) && stream_.skip_to_newest();
  throttle_.note_in_flight(stream_, oldest_in_flight(), now);
  set_alarm(throttle_.deadline());
  if (skipped) return Turn::kMore;
  if (selective_) {
    const uint64_t answered = work.needs_response() ? span.first : span.end - 1;
    selective_->repair.note_sent(answered, since_ack_request_ == 0, is_new, now);
    set_alarm(selective_->repair.deadline());
  }
  if (span.end < work.end()) return Turn::kMidMessage;
  return stream_.position == queue_pair_.sends.tail() ? Turn::kIdle : Turn::kMore;
}

bool Requester::send_repair(PacketSink& sink, Time now) {
  Repair& repair = selective_->repair;
  Span span = repair.due(kMaxReadPiece);
  if (span.empty()) return false;
  Work& work = queue_pair_.sends.at(stream_.position_of(span.first));
  span.end = std::min(span.end, work.needs_response() ? stream_.piece_of(work, span.first).end : work.end());
  const Span sent = work.status == Status::kSuccess ? send(work, span, true, sink, now) : Span{};
  if (sent.empty()) {
    // Its memory has gone. Going back brings the requester to it again, to fail in its turn.
    go_back(now);
    return true;
  }
  repair.note_resent(sent, sent.first == stream_.acknowledged, now);
  set_alarm(repair.deadline());
  return true;
}

Span Requester::send(Work& work, Span span, bool must_ask, PacketSink& sink, Time now) {
  wire::Packet packet{.psn = Psn(span.first), .sent_at = now};
  queue_pair_.address(packet);
  if (work.needs_response()) {
    describe_fetch(stream_, work, span, packet);
  } else {
    const uint32_t room =
        work.packets > 1 && throttle_.allows_bursts() ? burst_room(sink, stream_.mtu) : stream_.mtu;
    const auto most = static_cast<uint32_t>(std::min<uint64_t>(room, (span.end - span.first) * stream_.mtu));
    if (!build_burst(queue_pair_, wire::Service::kReliable, work, stream_.offset_in(work, span.first), most,
                     packet)) {
      work.status = Status::kLocalProtectionError;
      return {};
    }
    span.end = span.first + packet.count;
  }
  since_ack_request_ += packet.count;
  packet.ack_request = must_ask || span.end == work.end() || work.needs_response() ||
                       since_ack_request_ >= queue_pair_.device.config.ack_interval;
  if (packet.ack_request) since_ack_request_ = 0;
  if (!send_from_memory(queue_pair_, sink, packet)) {
    work.status = Status::kLocalProtectionError;
    return {};
  }
  if (span.first < stream_.highest)
    queue_pair_.count_resent(std::min<uint64_t>(packet.count, stream_.highest - span.first));
  throttle_.note_sent(packet, now);
  return span;
}

void Requester::handle_answer(const wire::Packet& packet, Time now) {
  if (packet.opcode == wire::Opcode::kCongestionNotification) return throttle_.note_notification(now);
  const uint64_t before = stream_.acknowledged;
  const Completer::Verdict verdict = Completer(queue_pair_, stream_, selective_.get(), now).handle(packet);
  if (verdict == Completer::Verdict::kStale || stopped()) return;

  if (stream_.next < stream_.acknowledged || stream_.position < queue_pair_.sends.head())
    stream_.seek(stream_.acknowledged);
  if (stream_.acknowledged != before) timer_.note_progress(queue_pair_, stream_.in_flight(), now);
  if (verdict == Completer::Verdict::kGoBack) go_back(now);
  if (verdict == Completer::Verdict::kNotReady &&
      !obey(timer_.handle_rnr_nak(queue_pair_, packet.syndrome, now), Status::kRnrRetryExceeded, now)) {
    return;
  }
  if (selective_) {
    Repair& repair = selective_->repair;
    const uint64_t arrived = std::max(stream_.executed, repair.reported());
    repair.note_progress(stream_.acknowledged, arrived, stream_.in_flight(), now);
  }
  throttle_.note_answer(packet, stream_, oldest_in_flight(), now);
  reschedule(now);
}

void Requester::handle_timer(Time now) {
  const AckTimer::Verdict verdict = timer_.handle_timer(queue_pair_, now);
  if (!obey(verdict, Status::kRetryExceeded, now)) return;
  if (verdict == AckTimer::Verdict::kResend) probing_ = lane_.config.probes_after_timeout && !selective_;
  throttle_.handle_timer(now);
  if (selective_ && selective_->repair.handle_timer(now) && stream_.in_flight()) {
    ++queue_pair_.device.counters.probes_sent;
    if (!selective_->probe(stream_)) go_back(now);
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
  probing_ = false;
  if (selective_) selective_->reset();
  throttle_.note_going_back(stream_, now);
}

void Requester::reschedule(Time now) {
  set_alarm(std::min(
      {timer_.deadline(now), throttle_.deadline(), selective_ ? selective_->repair.deadline() : kNever}));
  // Resends do not wait for the window.
  if (has_repairs()) unlink();
  if (stream_.position != queue_pair_.sends.tail() || has_repairs()) wake();
}

uint64_t Requester::oldest_in_flight() const {
  const uint64_t arrived = selective_ ? std::max(stream_.executed, selective_->repair.reported()) : 0;
  return std::clamp(arrived, stream_.acknowledged, stream_.next);
}

}  // namespace verbena::engine
