#include "nic/verbs/adverse_timing.hpp"

#include <algorithm>
#include <array>

#include "nic/verbs/queue_pair.hpp"

namespace verbena::nic::verbs {
namespace {

using namespace std::chrono_literals;

/// A program may be waiting for its memory or a socket, which cannot be seen from here.
constexpr Duration kLongestHold = 6ms;
constexpr Duration kShortHold = 200us;
/// Between two queue pairs, so that the first one's message can arrive. Many share kLongestHold.
constexpr Duration kTurnGap = 500us;
constexpr Duration kLongestDelay = 200us;
constexpr double kReversedRounds = 0.9;

constinit std::array<AdverseTiming*, runtime::kMaxDevices> timing_of_device{};

}  // namespace

AdverseTiming* AdverseTiming::of(const Runtime& runtime) {
  return runtime.inherited() ? nullptr : timing_of_device[runtime.device()];
}

void AdverseTiming::start(Runtime& runtime) {
  // Like the runtime, never destroyed.
  timing_of_device[runtime.device()] =
      runtime.options().adverse_timing ? new AdverseTiming(runtime) : nullptr;
}

AdverseTiming::AdverseTiming(Runtime& runtime)
    : runtime_(runtime), random_(runtime.options().link.faults.seed, runtime.device()) {
  runtime.add_agent(*this);
}

Duration AdverseTiming::between(Duration least, Duration most) {
  return least + Duration(random_.below((most - least).count()));
}

Result<> AdverseTiming::hold(QueuePair& queue_pair, const engine::SendRequest& request, Time now) {
  if (auto valid = engine::Nic::check_send(*queue_pair.transport, request); !valid) return valid;
  const uint32_t capacity = engine::Nic::spec(*queue_pair.transport).send_capacity;
  if (queue_pair.sends_outstanding() >= capacity) {
    return refuse(ENOMEM, "the send queue is full, with {} requests", capacity);
  }
  HeldSend send{request, {request.segments.begin(), request.segments.end()}};
  if ((request.flags & engine::kInline) != 0 && engine::carries_data(request.verb)) {
    for (const engine::Segment& segment : request.segments) {
      const auto* bytes = reinterpret_cast<const std::byte*>(segment.address);
      send.inline_bytes.insert(send.inline_bytes.end(), bytes, bytes + segment.length);
    }
    send.segments = {{reinterpret_cast<uintptr_t>(send.inline_bytes.data()),
                      static_cast<uint32_t>(send.inline_bytes.size())}};
  }
  if (request.datagram != nullptr) send.datagram = *request.datagram;
  if (request.binding != nullptr) send.binding = *request.binding;
  held_[&queue_pair].push_back(std::move(send));
  ++queue_pair.held_sends;

  auto turn = std::ranges::find(gathering_, &queue_pair, &Turn::queue_pair);
  if (turn == gathering_.end()) turn = gathering_.insert(turn, {&queue_pair, 0});
  ++turn->sends;
  if (round_closes_ == kNever) {
    round_closes_ = now + between(kLongestHold / 2, kLongestHold);
    set_alarm();
  }
  return {};
}

void AdverseTiming::note_waiting(Time now) {
  if (round_closes_ == kNever || std::exchange(program_waits_, true)) return;
  round_closes_ = std::min(round_closes_, now + between(kShortHold / 2, kShortHold));
  set_alarm();
}

void AdverseTiming::close_round(Time now) {
  if (random_.chance(kReversedRounds)) {
    std::ranges::reverse(gathering_);
  } else {
    for (size_t left = gathering_.size(); left > 1; --left)
      std::swap(gathering_[left - 1], gathering_[random_.below(left)]);
  }
  if (leaving_.empty()) next_turn_ = now;
  leaving_.insert(leaving_.end(), gathering_.begin(), gathering_.end());
  gathering_.clear();
  round_closes_ = kNever;
  program_waits_ = false;
}

void AdverseTiming::start_sends(const Turn& turn, Time now) {
  std::deque<HeldSend>& sends = held_[turn.queue_pair];
  for (size_t left = turn.sends; left > 0; --left, sends.pop_front()) {
    HeldSend& send = sends.front();
    send.request.segments = send.segments;
    send.request.datagram = &send.datagram;
    send.request.binding = &send.binding;
    --turn.queue_pair->held_sends;
    // Since hold() checked it, the queue pair can only have failed, and then it is flushed.
    runtime_.nic().post_send(*turn.queue_pair->transport, send.request, now);
  }
  if (sends.empty()) held_.erase(turn.queue_pair);
}

void AdverseTiming::release(QueuePair& queue_pair) {
  if (queue_pair.held_sends == 0) return;
  const auto is_its = [&](const Turn& turn) { return turn.queue_pair == &queue_pair; };
  std::erase_if(gathering_, is_its);
  std::erase_if(leaving_, is_its);
  start_sends({&queue_pair, queue_pair.held_sends}, runtime_.now());
}

Duration AdverseTiming::completion_delay() { return between({}, kLongestDelay); }

void AdverseTiming::delay(std::shared_ptr<EventQueue> queue, EventQueue::Event event) {
  events_.push_back({runtime_.now() + between({}, kLongestDelay), std::move(queue), event});
  set_alarm();
}

void AdverseTiming::forget(const Object& source) {
  std::erase_if(events_, [&](const LateEvent& late) { return late.event.source == &source; });
}

void AdverseTiming::set_alarm() {
  runtime_.wake_at(*this, std::min({round_closes_, leaving_.empty() ? kNever : next_turn_,
                                    events_.empty() ? kNever : events_.front().due}));
}

void AdverseTiming::handle_timer(Time now) {
  if (now >= round_closes_) close_round(now);
  if (!leaving_.empty() && now >= next_turn_) {
    // The gaps of a long line are shorter than a timer can make them.
    const size_t turns = 1 + leaving_.size() * kTurnGap / kLongestHold;
    for (size_t left = turns; left > 0; --left, leaving_.pop_front()) start_sends(leaving_.front(), now);
    next_turn_ = now + between(kTurnGap / 2, kTurnGap);
  }
  for (; !events_.empty() && now >= events_.front().due; events_.pop_front()) {
    events_.front().queue->push(events_.front().event);
  }
  set_alarm();
}

void AdverseTiming::handle_exit(Time /*now*/) {
  while (!held_.empty()) release(*held_.begin()->first);
}

}  // namespace verbena::nic::verbs
