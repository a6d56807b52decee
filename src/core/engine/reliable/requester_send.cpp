#include "core/engine/reliable/requester.hpp"
#include "core/engine/transfer.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine {
namespace {

// Half of the PSN space may be outstanding; a selective NAK can describe far less.
constexpr uint64_t kMaxOutstanding = (Psn::kMask + 1) / 2 - 1;
constexpr uint64_t kMaxOutstandingSelective = wire::SelectiveNak::kMaxSpan;
constexpr uint64_t kMaxReadPiece = 1 << 14;

}  // namespace

Requester::Requester(QueuePair& queue_pair, const Route& route)
    : Timed(queue_pair.device.timers),
      queue_pair_(queue_pair),
      lane_(queue_pair.device.lanes[route.lane]),
      stream_(queue_pair.sends, queue_pair.attributes.mtu),
      position_(queue_pair.sends.head()),
      window_(lane_) {}

void Requester::start() {
  // One wrap in, so that the count of a PSN from the past is never negative.
  const uint64_t first = uint64_t{Psn::kMask} + 1 + queue_pair_.attributes.send_psn.value();
  stream_.acknowledged = stream_.executed = stream_.next = stream_.highest = stream_.numbered = first;
  const uint64_t pieces = std::clamp<uint64_t>(queue_pair_.attributes.initiator_depth, 1, 4);
  stream_.read_piece = window_.limited()
                           ? std::clamp<uint64_t>(lane_.config.window_bytes /
                                                      (stream_.mtu + lane_.config.packet_overhead) / pieces,
                                                  1, kMaxReadPiece)
                           : kMaxReadPiece;
  congestion_ = queue_pair_.device.host.make_controller(queue_pair_.number, queue_pair_.attributes.path);
}

void Requester::enable_selective(Duration round_trip) {
  selective_ = std::make_unique<SelectiveRequester>(queue_pair_.device, round_trip);
}

void Requester::stop() {
  unlink();
  cancel_alarm();
  window_.release();
  if (selective_) selective_->reset();
}

[[gnu::flatten]] Turn Requester::take_turn(PacketSink& sink, Time now) {
  if (now < resume_at_) return Turn::kIdle;
  if (congestion_ && now < congestion_->release_time()) {
    set_alarm(congestion_->release_time());
    return Turn::kIdle;
  }
  if (selective_ && selective_->repair.has_marks() && send_repair(sink, now)) return Turn::kMore;

  SendQueue& sends = queue_pair_.sends;
  if (position_ == sends.started()) {
    if (sink.takes_trains && sends.tail() - position_ > 1 && send_train(sink, now)) {
      return position_ == sends.tail() ? Turn::kIdle : Turn::kMore;
    }
    const Turn turn = start_next(now);
    if (position_ == sends.started()) return turn;
  }
  Work& work = sends.at(position_);
  if (work.status != Status::kSuccess) [[unlikely]] {
    if (position_ == sends.head()) finish_locally(queue_pair_, now);
    return Turn::kIdle;
  }
  return send_next(work, sink, now);
}

Turn Requester::start_next(Time now) {
  SendQueue& sends = queue_pair_.sends;
  if (!queue_pair_.has_waiting_send()) return Turn::kIdle;
  Work& work = sends.at(position_);
  if ((work.flags & kFence) != 0 && !read_ends_.empty()) return Turn::kIdle;
  check_segments(queue_pair_, work);
  if (work.is_local() || work.status != Status::kSuccess) [[unlikely]] {
    if (position_ != sends.head()) return Turn::kIdle;
    finish_locally(queue_pair_, now);
    position_ = sends.head();
    return stopped() ? Turn::kIdle : Turn::kMore;
  }
  number(work, work.is_atomic() || work.verb == Verb::kAtomicWrite
                   ? 1
                   : wire::packets_for(work.length, stream_.mtu));
  return Turn::kMore;
}

void Requester::number(Work& work, uint32_t packets) {
  work.first = stream_.numbered;
  work.first_byte = stream_.numbered_bytes;
  work.packets = packets;
  stream_.numbered += packets;
  stream_.numbered_bytes += work.length;
  queue_pair_.sends.start_next();
}

uint64_t Requester::send_limit() const {
  return stream_.acknowledged + (selective_ ? kMaxOutstandingSelective : kMaxOutstanding);
}

std::optional<Turn> Requester::held_back() const {
  if (window_.shut()) return window_.filled_alone() ? Turn::kIdle : Turn::kNeedsWindow;
  if (congestion_ && next_bytes_ - arrived_bytes_ >= congestion_->window()) return Turn::kIdle;
  return std::nullopt;
}

Turn Requester::send_next(Work& work, PacketSink& sink, Time now) {
  if (const auto turn = held_back()) return *turn;
  const uint64_t limit = send_limit();
  const bool is_new = stream_.next == stream_.highest;
  Span span{stream_.next, work.end()};
  bool must_ask = false;
  if (work.needs_response()) {
    span.end = stream_.piece_of(work, span.first).end;
    // NICs take a depth of 0 for 1.
    const bool too_deep =
        is_new && read_ends_.size() >= std::max<size_t>(queue_pair_.attributes.initiator_depth, 1);
    if (too_deep || span.end > limit) return Turn::kIdle;
  } else {
    uint64_t stop = sounding_ ? span.first + 1 : limit;
    if (window_.limited()) stop = std::min(stop, span.first + window_.room(stream_.mtu));
    if (span.first >= stop) return Turn::kIdle;
    // What fills a window must ask for the acknowledgement that opens it.
    must_ask = stop <= span.first + sink.room_packets ||
               (congestion_ && next_bytes_ + stream_.mtu - arrived_bytes_ >= congestion_->window());
    span.end = std::min(span.end, stop);
  }

  span = send(work, span, must_ask, sink, now);
  if (span.empty()) return Turn::kMore;
  if (work.needs_response() && is_new) read_ends_.push_back(span.end);
  advance(span.end, work.first_byte + stream_.offset_in(work, span.end), now);
  const bool skips = std::exchange(sounding_, false) && skip_to_newest();
  if (window_.limited()) update_window(now);
  if (skips) return Turn::kMore;
  expect_answer(work.needs_response() ? span.first : span.end - 1, is_new, now);
  if (span.end < work.end()) return Turn::kMidMessage;
  return ++position_ == queue_pair_.sends.tail() ? Turn::kIdle : Turn::kMore;
}

void Requester::advance(uint64_t end, uint64_t bytes, Time now) {
  if (stream_.next == stream_.acknowledged) {
    // A peer that may only be slow gets twice and then four times as long, which is the most that IBA allows.
    const int doublings = sounding_ ? std::min<int>(retries_.timeouts(), 2) : 0;
    timeout_at_ =
        timeout_after(now, queue_pair_.attributes.timeout + doublings, queue_pair_.device.config.min_timeout);
    set_alarm(timeout_at_);
  }
  stream_.next = end;
  stream_.highest = std::max(stream_.highest, end);
  next_bytes_ = bytes;
}

void Requester::expect_answer(uint64_t packet, bool is_new, Time now) {
  if (!selective_) return;
  selective_->repair.note_sent(packet, since_ack_request_ == 0, is_new, now);
  set_alarm(selective_->repair.deadline());
}

bool Requester::skip_to_newest() {
  const uint64_t last = stream_.highest - 1;
  const Work& work = queue_pair_.sends.at(stream_.position_of(last));
  const uint64_t newest = work.needs_response() ? stream_.piece_of(work, last).first : last;
  if (newest <= stream_.next) return false;
  seek(newest);
  return true;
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
  if (!work.needs_response()) {
    const uint32_t room =
        congestion_ || work.packets == 1 ? stream_.mtu : burst_room(sink, stream_.mtu, work.is_write());
    const auto most = static_cast<uint32_t>(std::min<uint64_t>(room, (span.end - span.first) * stream_.mtu));
    if (!build_burst(queue_pair_, wire::Service::kReliable, work, stream_.offset_in(work, span.first), most,
                     packet)) {
      work.status = Status::kLocalProtectionError;
      return {};
    }
    span.end = span.first + packet.count;
  } else {
    build_request(work, span, packet);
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
  if (congestion_) congestion_->handle_sent(packet, now);
  return span;
}

void Requester::build_request(const Work& work, Span span, wire::Packet& packet) const {
  if (work.verb != Verb::kRead) return describe_atomic(work, packet);
  const uint32_t offset = stream_.offset_in(work, span.first);
  packet.opcode = wire::Opcode::kReadRequest;
  packet.remote_address = work.remote_address + offset;
  packet.remote_key = work.remote_key;
  packet.dma_length = stream_.offset_in(work, span.end) - offset;
}

}  // namespace verbena::engine
