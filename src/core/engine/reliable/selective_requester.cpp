#include "core/engine/reliable/selective_requester.hpp"

#include <bit>

namespace verbena::engine {
namespace {

/// IRN's shorter time-out applies with at most this many packets in flight.
constexpr uint64_t kIrnFewPackets = 3;

Span span_of(wire::Hole hole, uint64_t base) { return {base + hole.start, base + hole.end()}; }

}  // namespace

SelectiveRequester::SelectiveRequester(QueuePair& queue_pair, const Route& route, const Stream& stream,
                                       const RoundTrip& round_trip)
    : scoreboard(queue_pair.device.send_pool, queue_pair.device.holding_area.memory(), round_trip,
                 {queue_pair.device.config.recovery.mode == Recovery::kSelective, route.reordering}),
      early_responses(queue_pair.device.receive_pool, queue_pair.device.holding_area,
                      queue_pair.device.config.recovery.mode == Recovery::kMeloPaper),
      queue_pair_(queue_pair),
      stream_(stream),
      round_trip_(round_trip),
      mode_(queue_pair.device.config.recovery.mode),
      probe_timer_(queue_pair.device.config.recovery, queue_pair.device.tx_queues[route.tx_queue],
                   route.reordering) {
  reset();
}

void SelectiveRequester::reset() {
  scoreboard.reset(stream_.acknowledged);
  early_responses.clear();
  probe_timer_.stop();
  silent_since_ = asked_at_ = kNever;
  arrived_ = stream_.acknowledged;
  asked_ = responses_seen_ = probes_due_ = 0;
  // The answer to a hello may come when packets are out already.
  if (stream_.in_flight()) asked_ = stream_.next;
}

void SelectiveRequester::note_held(Span span, Time now) {
  // A READ that has been run since may have lost its response. Packets from `next` on are sent anyway.
  scoreboard.note_complete(stream_.acknowledged, now);
  scoreboard.note_arrived({std::max(span.first, stream_.executed), std::min(span.end, stream_.next)}, now);
}

bool SelectiveRequester::handle_nak(const wire::SelectiveNak& nak, uint64_t expected, Time now) {
  const uint64_t end = std::min(expected + nak.span, stream_.next);
  if (mode_ == Recovery::kMeloPaper) {
    const uint64_t known = std::max(scoreboard.edge(), stream_.acknowledged);
    scoreboard.note_complete(stream_.acknowledged, now);
    scoreboard.note_arrived({known, end}, now);
    return std::ranges::all_of(nak.newest, [&](wire::Hole hole) {
      const Span span = span_of(hole, expected);
      return scoreboard.mark_lost({std::max(span.first, known), std::min(span.end, end)});
    });
  }
  if (nak.saw_duplicate) scoreboard.note_duplicate(expected - 1);
  // Between the holes of a list the responder has everything, and so it has after the newest.
  const auto note_between = [&](const wire::SelectiveNak::Holes& holes) {
    uint64_t from = expected + holes.front().end();
    for (const wire::Hole& hole : std::span(holes).subspan(1)) {
      if (hole.length != 0)
        note_held({std::exchange(from, expected + hole.end()), expected + hole.start}, now);
    }
    return from;
  };
  scoreboard.set_unreported({note_between(nak.oldest), expected + nak.newest.front().start});
  if (nak.newest.front().length != 0) note_held({note_between(nak.newest), end}, now);
  return true;
}

void SelectiveRequester::handle_ack(const wire::SelectiveAck& ack, uint64_t expected, Time now) {
  if (ack.duplicate) scoreboard.note_duplicate(stream_.count_of(ack.cause));
  uint64_t base = expected + ack.start;
  for (uint64_t bits : ack.held) {
    while (bits != 0) {
      const int first = std::countr_zero(bits);
      const int end = first + std::countr_one(bits >> first);
      note_held({base + first, base + end}, now);
      bits = end == 64 ? 0 : bits >> end << end;
    }
    base += 64;
  }
}

bool SelectiveRequester::handle_trim(uint64_t packet) {
  if (packet < stream_.acknowledged || packet >= stream_.next) return true;
  const bool is_response = stream_.work_of(packet).needs_response();
  if (is_response ? early_responses.holds(packet) : scoreboard.has_arrived(packet)) return true;
  return scoreboard.mark_lost({packet, packet + 1});
}

void SelectiveRequester::handle_response(Span arrived, Time now) {
  scoreboard.note_complete(stream_.acknowledged, now);
  Span gap{std::max(responses_seen_, stream_.acknowledged), std::min(arrived.first, stream_.next)};
  responses_seen_ = std::max(responses_seen_, std::min(arrived.end, stream_.next));
  for (uint64_t position = stream_.position_of(gap.first); !gap.empty(); ++position) {
    const Work& work = stream_.sends.at(position);
    const Span part{gap.first, std::min(work.end(), gap.end)};
    work.needs_response() ? scoreboard.note_late(part, now) : scoreboard.note_arrived(part, now);
    gap.first = work.end();
  }
  scoreboard.note_arrived({arrived.first, std::min(arrived.end, stream_.next)}, now);
}

bool SelectiveRequester::detect_losses(Time now) {
  const uint64_t before = scoreboard.lost();
  if (!scoreboard.expire(now)) return false;
  if (scoreboard.lost() > before) {
    probe_timer_.note_loss();
    queue_pair_.device.host.handle_timeout(queue_pair_.number);
  }
  return true;
}

void SelectiveRequester::restart_timer(Time now) {
  const bool waits = asked_ > stream_.acknowledged;
  asked_at_ = kNever;
  if (mode_ == Recovery::kSelective) [[likely]] {
    waits ? probe_timer_.restart(round_trip_, now) : probe_timer_.stop();
  } else if (mode_ == Recovery::kIrn) {
    silent_since_ = waits ? now : kNever;
  }
}

Time SelectiveRequester::irn_deadline() const {
  if (silent_since_ == kNever) return kNever;
  const IrnConfig& irn = queue_pair_.device.config.recovery.irn;
  return silent_since_ + (stream_.in_flight() <= kIrnFewPackets ? irn.low_timeout : irn.high_timeout);
}

bool SelectiveRequester::handle_timer(Time now) {
  if (now < probe_timer_.deadline() && now < irn_deadline()) return true;
  // While resends still wait their turn, and nothing else is out, silence proves nothing.
  const bool silent = stream_.next - arrived_ > scoreboard.lost() || scoreboard.lost() == 0;
  const bool goes_on = !silent || !stream_.in_flight() || probe(now);
  restart_timer(now);
  return goes_on;
}

bool SelectiveRequester::probe(Time now) {
  ++queue_pair_.device.counters.probes_sent;
  queue_pair_.device.host.handle_timeout(queue_pair_.number);
  const uint64_t oldest = stream_.acknowledged;
  const bool oldest_was_held = scoreboard.has_arrived(oldest);
  if (oldest_was_held && !stream_.sends.front().needs_response()) return false;
  if (mode_ == Recovery::kIrn)
    return scoreboard.mark_lost({oldest, oldest + 1}) && scoreboard.mark_holes_lost();

  // The answer to the newest shows what else is missing. A responder that has refused a request waits for the
  // oldest alone, so that goes too if the first probe brings no news.
  probe_timer_.note_probe(round_trip_, now);
  probes_due_ = std::exchange(probed_at_, arrived_) == arrived_ || oldest_was_held ? 2 : 1;
  return true;
}

Span SelectiveRequester::take_probe() {
  if (probes_due_ == 0 || !stream_.in_flight()) {
    probes_due_ = 0;
    return {};
  }
  const uint64_t newest = scoreboard.newest_missing(stream_.next);
  const uint64_t packet = probes_due_-- == 2 ? stream_.acknowledged : newest;
  if (packet == newest) probes_due_ = 0;
  return {packet, packet + 1};
}

}  // namespace verbena::engine
