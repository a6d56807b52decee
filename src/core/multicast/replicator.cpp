#include "core/multicast/replicator.hpp"

#include <algorithm>
#include <utility>

namespace verbena::multicast {
namespace {

using wire::Operation;
using wire::Packet;

// How long a member may be silent before the sender is asked to wait, and so to save its retries. Each such
// request makes it resend its whole window, so a member that only waits for a core must not cause one.
constexpr Duration kHoldAfter = std::chrono::seconds(1);

Index index_near(Index anchor, wire::Psn psn) { return anchor + (psn - wire::Psn(anchor)); }

bool is_unresponsive(const Leg& leg, Time now) {
  return leg.failed || (leg.unanswered_resends > 1 && leg.unanswered_since <= now - kHoldAfter);
}

}  // namespace

Replicator::Replicator(const QueuePairContext& sender, const Region& region, PacketOutput& output,
                       Counters& counters)
    : region_(region),
      writable_bytes_(region.length),
      output_(&output),
      counters_(&counters),
      merger_(sender, output),
      newest_(merger_.acknowledged()),
      cursor_(newest_) {}

void Replicator::add_member(const QueuePairContext& member, const Region& region) {
  const Index start = merger_.acknowledged();
  legs_.push_back({.connection = member,
                   .region = region,
                   .psn_shift = wire::Psn(member.first_psn.value() - start).value(),
                   .msn_shift = merger_.msn(),
                   .scoreboard = Scoreboard(start)});
  measure_regions();
}

void Replicator::fail_member(wire::Qpn local) {
  if (Leg* leg = find_leg(local)) leg->failed = true;
}

void Replicator::remove_member(wire::Qpn local) {
  std::erase_if(legs_, [local](const Leg& leg) { return leg.connection.local == local; });
  measure_regions();
  merger_.update(legs_, newest_, {});
}

Leg* Replicator::find_leg(wire::Qpn local) {
  for (Leg& leg : legs_) {
    if (leg.connection.local == local) return &leg;
  }
  return nullptr;
}

void Replicator::measure_regions() {
  writable_bytes_ = region_.length;
  for (const Leg& leg : legs_) writable_bytes_ = std::min(writable_bytes_, leg.region.length);
}

void Replicator::handle_packet(const Packet& packet, Time now) {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  const bool reliable = wire::service_of(packet.opcode) == wire::Service::kReliable;
  if (packet.destination_qp == merger_.sender().local) {
    if (opcode.is_request() && reliable && wire::is_well_formed(packet) &&
        merger_.sender().delivered(packet)) {
      return handle_request(packet, now);
    }
  } else if (Leg* leg = find_leg(packet.destination_qp);
             leg != nullptr && !leg->failed && leg->connection.delivered(packet)) {
    if (opcode.operation == Operation::kCongestionNotification) return handle_notification(*leg, packet, now);
    const bool answer =
        opcode.operation == Operation::kAcknowledge || opcode.operation == Operation::kSelectiveNak;
    if (answer && handle_answer(*leg, packet, now)) return;
  }
  ++counters_->packets_ignored;
}

wire::Syndrome Replicator::check_request(const Packet& packet) const {
  const wire::OpcodeInfo& opcode = wire::info(packet.opcode);
  if (opcode.operation != Operation::kWrite) return wire::Syndrome::kInvalidRequest;
  // Later packets name no address. Each member's NIC holds them to the length that is checked here.
  if (!opcode.has(wire::kReth)) return wire::Syndrome::kAck;
  if (packet.length > packet.dma_length) return wire::Syndrome::kInvalidRequest;
  const uint64_t offset = packet.remote_address - region_.address;
  const bool inside = offset <= writable_bytes_ && packet.dma_length <= writable_bytes_ - offset;
  return inside && packet.remote_key == region_.key ? wire::Syndrome::kAck
                                                    : wire::Syndrome::kRemoteAccessError;
}

void Replicator::handle_request(const Packet& packet, Time now) {
  const Index begin = index_near(merger_.acknowledged(), packet.psn);
  const Run run{begin, begin + packet.count};
  if (const auto verdict = check_request(packet); !wire::is_ack(verdict) && begin >= merger_.acknowledged()) {
    ++counters_->requests_refused;
    merger_.refuse(begin, verdict);
    merger_.update(legs_, newest_, packet);
    return;
  }
  if (begin < newest_) return handle_resend(packet, run, now);

  newest_ = cursor_ = run.end;
  for (Leg& leg : legs_) {
    if (!leg.failed) copy_to(leg, packet, now);
  }
  if (legs_.empty()) merger_.update(legs_, newest_, packet);
}

void Replicator::handle_resend(const Packet& packet, Run run, Time now) {
  const Index oldest = merger_.acknowledged();
  const bool turned_back = run.begin < std::exchange(cursor_, run.end);
  newest_ = std::max(newest_, run.end);
  merger_.handle_resend(run);

  bool copied = false;
  bool must_wait = false;
  for (Leg& leg : legs_) {
    // A go-back-N member sends one NAK. If the sender turns back and skips its packet, we do so again.
    if (turned_back && leg.has_sent_nak && !leg.has_pending_nak() && leg.scoreboard.next() < run.begin) {
      leg.pending_nak = wire::Syndrome::kSequenceError;
    }
    if (!leg.failed) copied |= resend_to(leg, packet, run, now);
    must_wait |= leg.scoreboard.next() == oldest && is_unresponsive(leg, now);
  }
  if (must_wait && run.begin <= oldest && oldest < run.end) return merger_.hold(packet);
  if (!merger_.update(legs_, newest_, packet) && !copied && packet.ack_request) merger_.repeat(packet);
}

bool Replicator::resend_to(Leg& leg, const Packet& packet, Run run, Time now) {
  uint64_t copied = 0;
  for (Run part = leg.scoreboard.first_needed(run); !part.empty();
       part = leg.scoreboard.first_needed({part.end, run.end})) {
    Packet copy = wire::slice(packet, part.begin - run.begin, part.end - part.begin);
    // The packet that asks for an answer may be one that this member is spared.
    copy.ack_request |= part.end < run.end && packet.ack_request;
    if (part.begin == leg.scoreboard.next()) {
      copy.ack_request = true;
      leg.pending_nak = wire::Syndrome::kAck;
      ++leg.unanswered_resends;
    }
    leg.resent_end = part.end;
    leg.newest_at_resend = newest_;
    copied += copy.count;
    copy_to(leg, copy, now);
  }
  counters_->resends_copied += copied;
  counters_->resends_withheld += packet.count - copied;
  return copied != 0;
}

void Replicator::copy_to(Leg& leg, Packet copy, Time now) {
  leg.connection.address(copy);
  copy.psn = copy.psn + leg.psn_shift;
  copy.remote_address += leg.region.address - region_.address;
  copy.remote_key = leg.region.key;
  leg.unanswered_since = std::min(leg.unanswered_since, now);
  counters_->packets_copied += copy.count;
  output_->send(copy, leg.connection.port);
}

void Replicator::handle_notification(Leg& leg, Packet packet, Time now) {
  if (!congestion_filter_.passes(legs_, leg, now)) return;
  merger_.sender().address(packet);
  output_->send(packet, merger_.sender().port);
}

bool Replicator::handle_answer(Leg& leg, Packet packet, Time now) {
  const bool selective = packet.opcode == wire::Opcode::kSelectiveNak;
  const bool positive = !selective && wire::is_ack(packet.syndrome);
  const Index next = index_near(leg.scoreboard.next(), packet.psn - leg.psn_shift) + (positive ? 1 : 0);
  if (next < leg.scoreboard.next() || next > newest_) return false;
  const auto report = selective ? wire::decode_selective_nak(packet) : std::nullopt;
  if (selective && (!report || next + report->span > newest_)) return false;

  leg.unanswered_since = kNever;
  leg.unanswered_resends = 0;
  if (next > leg.scoreboard.next()) {
    leg.pending_nak = wire::Syndrome::kAck;
    leg.has_sent_nak = false;
  }
  if (report) {
    leg.scoreboard.handle_report(next, *report);
    if (report->saw_duplicate) merger_.echo_duplicate();
  } else {
    leg.scoreboard.acknowledge(next);
  }
  if (!positive && !selective) {
    leg.scoreboard.forget_held();
    if (packet.syndrome == wire::Syndrome::kSequenceError || wire::is_rnr_nak(packet.syndrome)) {
      if (next < newest_) merger_.handle_nak(leg, packet.syndrome);
    } else {
      leg.failed = true;
      leg.refusal = packet.syndrome;
    }
  }
  if (packet.congestion_echo && congestion_filter_.passes(legs_, leg, now)) merger_.echo_congestion();
  packet.msn = (packet.msn + leg.msn_shift) & wire::Psn::kMask;
  merger_.update(legs_, newest_, packet);
  return true;
}

}  // namespace verbena::multicast
