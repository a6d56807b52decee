#include "core/engine/stateless/own_requests.hpp"

#include "core/engine/stateless/messages.hpp"
#include "core/engine/transfer.hpp"
#include "core/engine/transitions.hpp"

namespace verbena::engine::stateless {
namespace {

constexpr uint64_t kMaxReceivesAsked = 64;

bool runs_in_host(const Work& work) { return work.is_atomic() || work.verb == Verb::kAtomicWrite; }
bool takes_receive(const Work& work) { return is_send(work.verb) || work.verb == Verb::kWriteImmediate; }
bool has_report(const Work& work) { return takes_receive(work) || runs_in_host(work); }

/// Here Work::first holds what ControlChannel::delivered() must reach for the request to be complete.
uint64_t& report_of(Work& work) { return work.first; }

}  // namespace

OwnRequests::OwnRequests(ClientLink& link)
    : Timed(link.queue_pair.device.timers),
      chain(link, *this, false),
      link_(link),
      queue_pair_(link.queue_pair),
      sends_(link.queue_pair.sends),
      moved_(sends_.head()) {}

void OwnRequests::stop() {
  chain.stop();
  cancel_alarm();
}

bool OwnRequests::keeps_order(const Work& work) const {
  if (sends_.started() == sends_.head()) return true;
  if ((work.flags & kFence) != 0 || work.is_local() || work.status != Status::kSuccess) return false;
  if (runs_in_host(work) || sends_.head() < barrier_end_) return false;
  // Bytes that no completion announces must not show before an earlier completion.
  return has_report(work) || sends_.head() >= reports_end_;
}

bool OwnRequests::start_next(Time now) {
  if (!queue_pair_.has_waiting_send()) return false;
  Work& work = sends_.at(sends_.started());
  if (work.status == Status::kSuccess) check_segments(queue_pair_, work);
  if (!keeps_order(work)) return false;
  if (work.is_local() || work.status != Status::kSuccess) {
    finish_locally(queue_pair_, now);
    moved_ = sends_.head();
    return true;
  }
  if (takes_receive(work) && receives_.empty()) {
    ask_for_receives();
    return false;
  }
  // The host software fails a receive that is too short, when it hears the length.
  const bool no_bytes =
      runs_in_host(work) ||
      (is_send(work.verb) && (work.length == 0 || work.length > granted_bytes(receives_.front())));
  if (no_bytes && moved_ != sends_.started()) return false;

  sends_.start_next();
  if (has_report(work)) reports_end_ = sends_.started();
  if (runs_in_host(work) || work.verb == Verb::kSendInvalidate || (no_bytes && work.length > 0)) {
    barrier_end_ = sends_.started();
  }
  cutting_ = !no_bytes;
  offset_ = 0;
  if (no_bytes) {
    if (takes_receive(work)) receives_.pop_front();
    report_moved();
  }
  return true;
}

bool OwnRequests::next_step(Step& step, Time now) {
  while (!cutting_) {
    if (!start_next(now)) return false;
  }
  const Work& work = sends_.at(sends_.started() - 1);
  step = {.request = sends_.started() - 1,
          .request_offset = offset_,
          .length = std::min(work.length - offset_, queue_pair_.attributes.mtu),
          .target = {work.remote_address, work.length, work.remote_key},
          .target_offset = offset_,
          .is_put = work.verb != Verb::kRead};
  if (is_send(work.verb)) step.aim_at_grants(receives_.front());
  offset_ += step.length;
  step.last = offset_ == work.length;
  cutting_ = !step.last;
  if (step.last && takes_receive(work)) receives_.pop_front();
  return true;
}

bool OwnRequests::load(const Step& step, wire::Packet& packet) {
  const Work& work = sends_.at(step.request);
  packet.mtu = step.length;
  return work.status == Status::kSuccess &&
         gather(queue_pair_, work, step.request_offset, step.length, packet);
}

void OwnRequests::handle_unreadable(const Step& step, Time now) {
  sends_.at(step.request).status = Status::kLocalProtectionError;
  retire(now);
}

bool OwnRequests::finish(const Step& step, const std::byte* bytes, Time now) {
  Work& work = sends_.at(step.request);
  if (!step.is_put) {
    work.status = scatter(queue_pair_, queue_pair_.spec.domain, work.segments(), step.request_offset, bytes,
                          step.length);
    queue_pair_.counters.bytes_received += step.length;
  }
  const bool taken = step.is_put || work.status == Status::kSuccess;
  if (taken && step.last) report_moved();
  if (!taken || step.last) retire(now);
  return taken;
}

void OwnRequests::report_moved() {
  Work& work = sends_.at(moved_++);
  report_of(work) =
      has_report(work)
          ? link_.channel.push(message_for(runs_in_host(work) ? Kind::kAtomic : Kind::kReceived, work))
          : 0;
}

void OwnRequests::handle_refusal(const Step& step, Verdict verdict, Time /*now*/) {
  // The host software fails its queue pair in turn, and its receipt then fails this request.
  link_.channel.push({.kind = Kind::kFault,
                      .verb = static_cast<uint8_t>(sends_.at(step.request).verb),
                      .flags = step.granted,
                      .detail = static_cast<uint8_t>(verdict)});
}

void OwnRequests::retire(Time now) {
  while (sends_.head() != sends_.started()) {
    Work& work = sends_.front();
    const bool moved = sends_.head() < moved_;
    if (moved && link_.channel.delivered() < report_of(work)) return;
    if (!moved && work.status == Status::kSuccess) return;
    if (work.is_atomic()) {
      work.status = scatter(queue_pair_, queue_pair_.spec.domain, work.segments(), 0,
                            reinterpret_cast<const std::byte*>(&atomic_result_), sizeof atomic_result_);
    }
    if (work.status != Status::kSuccess) return queue_pair_.fail_send(work.status, now);
    queue_pair_.complete_send(now);
  }
}

void OwnRequests::handle_receipt(const Receipt& receipt, Time now) {
  // Only the receipt that says an atomic operation was taken completes it, and that has its result.
  atomic_result_ = receipt.atomic_result;
  retire(now);
  if (receipt.failure != 0 && sends_.head() != sends_.started()) {
    return fail_remotely(queue_pair_, reported_status(receipt.failure), now);
  }
  if (queue_pair_.has_waiting_send()) chain.wake();
}

void OwnRequests::ask_for_receives() {
  if (std::exchange(asked_, true)) return;
  uint32_t needed = 0;
  const uint64_t end = std::min(sends_.tail(), sends_.started() + kMaxReceivesAsked);
  for (uint64_t position = sends_.started(); position < end; ++position) {
    needed += takes_receive(sends_.at(position));
  }
  link_.channel.push({.kind = Kind::kNeedReceive,
                      .length = needed,
                      .immediate = static_cast<uint32_t>(receives_.head_position())});
}

bool OwnRequests::handle_receive(const Message& message) {
  if (receives_.size() == kMaxLentReceives) return false;
  receives_.append().assign(message.body.begin(), message.body.end());
  asked_ = false;
  cancel_alarm();
  retries_.reset();
  if (queue_pair_.has_waiting_send()) chain.wake();
  return true;
}

void OwnRequests::handle_no_receive(const Message& message, Time now) {
  if (!asked_) return;
  // Only the oldest request can fail, and the server may merely have lent all that it will.
  if (message.flags == 0 || sends_.started() != sends_.head() || sends_.empty()) {
    return set_alarm(now + link_.route.round_trip);
  }
  if (!retries_.after_rnr(queue_pair_, queue_pair_.attributes.rnr_retry)) {
    return queue_pair_.fail_send(Status::kRnrRetryExceeded, now);
  }
  set_alarm(now + rnr_delay(message.detail & 0x1f));
}

void OwnRequests::handle_timer(Time /*now*/) {
  asked_ = false;
  chain.wake();
}

}  // namespace verbena::engine::stateless
