#include "nic/verbs/strict/monitor.hpp"

#include <pthread.h>

#include <algorithm>

#include "nic/verbs/shared_queue.hpp"
#include "nic/verbs/strict/rule.hpp"
#include "os/saved_errno.hpp"

namespace verbena::nic::verbs::strict {

Monitor::Monitor(std::span<const std::string> exempt_rules) : rules_(make_rules()) {
  std::erase_if(rules_, [&](const auto& rule) { return std::ranges::count(exempt_rules, rule->name) != 0; });
}

Monitor::~Monitor() = default;

void Monitor::check_registration(const Registration& wanted) {
  for (const auto& rule : rules_) rule->check_registration(wanted);
}

void Monitor::handle_registered(Region& region) {
  regions_[{&region.runtime, region.lkey}] = &region;
  for (const auto& rule : rules_) rule->handle_registered(region);
}

void Monitor::check_deregistration(const Region& region) {
  for (const auto& rule : rules_) rule->check_deregistration(region);
}

void Monitor::handle_deregistered(const Region& region) {
  if (regions_.erase({&region.runtime, raw(region.key)}) == 0) return;
  for (const auto& rule : rules_) rule->handle_deregistered(region);
}

const Region* Monitor::find_region(const Runtime& runtime, engine::Key key) const {
  const auto found = regions_.find({&runtime, raw(key)});
  return found == regions_.end() ? nullptr : found->second;
}

void Monitor::check_release(std::string_view call, os::AddressRange bytes) {
  for (const auto& rule : rules_) rule->check_release(call, bytes);
}

void Monitor::check_refusal(const Region& region, os::AddressRange bytes, bool by_peer) {
  for (const auto& rule : rules_) rule->check_refusal(region, bytes, by_peer);
}

std::shared_ptr<Receives>& Monitor::receives_of(const Object& owner, const engine::ReceiveQueue& queue) {
  std::shared_ptr<Receives>& receives = receives_[&owner];
  if (receives == nullptr) receives = std::make_shared<Receives>(queue);
  return receives;
}

Ledger& Monitor::ledger_of(QueuePair& queue_pair) {
  const Name name{&queue_pair.runtime, queue_pair.qp_base.qp_num};
  if (const auto found = ledgers_.find(name); found != ledgers_.end()) return found->second;
  const Object* shared = SharedQueue::of(queue_pair.qp_base.srq);
  const auto& receives =
      receives_of(shared != nullptr ? *shared : queue_pair, engine::Nic::receives(*queue_pair.transport));
  return ledgers_.emplace(name, Ledger{queue_pair, receives}).first->second;
}

Posted Monitor::make_posted(const Runtime& runtime, uint64_t id, std::span<const engine::Segment> segments,
                            bool is_inline) {
  Posted posted{.id = id, .serial = ++posts_, .stack = os::StackTrace::capture()};
  for (const engine::Segment& segment : segments) {
    if (segment.length == 0) continue;
    if (is_inline) {
      posted.buffers.push_back({os::AddressRange::of(segment.address, segment.length)});
    } else if (const Region* region = find_region(runtime, segment.key)) {
      // With a wrong key or range it will fail, as on hardware.
      const auto bytes = region->registration.locate(segment.address, segment.length);
      if (bytes) posted.buffers.push_back({*bytes, segment.key});
    }
  }
  return posted;
}

void Monitor::check_room(QueuePair& queue_pair, size_t count) {
  Ledger& ledger = ledger_of(queue_pair);
  if (!ledger.is_sending()) return;
  for (const auto& rule : rules_) rule->check_room(ledger, count);
}

Send Monitor::check_send(QueuePair& queue_pair, const engine::SendRequest& request) {
  Ledger& ledger = ledger_of(queue_pair);
  Send send;
  send.verb = request.verb;
  send.flags = request.flags;
  if (send.fetches()) send.flags &= ~engine::kInline;
  if (engine::Nic::spec(*queue_pair.transport).signal_all) send.flags |= engine::kSignalled;
  if (!ledger.is_sending() || !engine::Nic::check_send(*queue_pair.transport, request)) return send;
  static_cast<Posted&>(send) =
      make_posted(queue_pair.runtime, request.id, request.segments, send.is_inline());
  send.receives_taken = ledger.receives->taken();
  for (const auto& rule : rules_) rule->check_room(ledger, 1);
  for (const auto& rule : rules_) rule->check_send(ledger, send);
  if (send.is_inline()) send.buffers.clear();
  return send;
}

void Monitor::handle_posted(QueuePair& queue_pair, Send send) {
  Ledger& ledger = ledger_of(queue_pair);
  if (!ledger.is_sending()) return;
  ledger.fetches += send.fetches();
  ledger.sends.push_back(std::move(send));
}

void Monitor::handle_posted(const Object& owner, const engine::ReceiveQueue& queue,
                            const engine::ReceiveRequest& request) {
  Receive receive{make_posted(owner.runtime, request.id, request.segments, false)};
  for (const auto& rule : rules_) rule->check_receive(owner, receive);
  receives_of(owner, queue)->add(std::move(receive));
}

void Monitor::finish(Ledger& ledger, Send& send) {
  if (send.is_answered) return;
  for (const auto& rule : rules_) rule->check_finished(ledger, send);
  send.is_answered = true;
  ledger.fetches -= send.fetches();
}

void Monitor::handle_polled(const Runtime& runtime, const engine::Completion& completion) {
  const auto found = ledgers_.find({&runtime, raw(completion.queue_pair)});
  if (found == ledgers_.end()) return;
  Ledger& ledger = found->second;
  const bool is_receive = completion.kind >= engine::CompletionKind::kReceive;
  if (is_receive) {
    for (const auto& rule : rules_) rule->check_received(ledger, completion);
  }
  if (completion.status != engine::Status::kSuccess) {
    for (const auto& rule : rules_) rule->check_failure(ledger, completion);
    if (!is_receive) {
      ledger.sends.clear();
      ledger.fetches = 0;
    }
  } else if (is_receive) {
    // Programs take the peer's answer as proof that their request has left, and rightly so.
    if (!ledger.is_sending()) return;
    const auto end = ledger.sends.begin() + static_cast<ptrdiff_t>(ledger.finished());
    const auto first =
        std::partition_point(ledger.sends.begin(), end, [](const Send& send) { return send.is_answered; });
    std::for_each(first, end, [&](Send& send) { finish(ledger, send); });
  } else {
    const auto last = std::ranges::find_if(ledger.sends, &Send::is_signalled);
    if (last == ledger.sends.end() || last->id != completion.id) return;
    std::for_each(ledger.sends.begin(), last + 1, [&](Send& send) { finish(ledger, send); });
    ledger.sends.erase(ledger.sends.begin(), last + 1);
  }
}

void Monitor::handle_overrun(const Object& completion_queue) {
  for (const auto& rule : rules_) rule->check_overrun(completion_queue);
}

void Monitor::handle_modified(QueuePair& queue_pair) {
  if (engine::Nic::query(*queue_pair.transport).state == engine::State::kReset) return forget(queue_pair);
  ledger_of(queue_pair);
}

void Monitor::forget(const Object& object) {
  receives_.erase(&object);
  if (object.kind != Object::Kind::kQueuePair) return;
  const auto found = ledgers_.find({&object.runtime, static_cast<const QueuePair&>(object).qp_base.qp_num});
  if (found == ledgers_.end()) return;
  for (const auto& rule : rules_) rule->forget(found->second);
  ledgers_.erase(found);
}

void start(const runtime::Options& options) {
  if (!options.strict || monitor() != nullptr) return;
  [[maybe_unused]] static const int forgets_at_fork = pthread_atfork(nullptr, nullptr, [] {
    [[gnu::used, maybe_unused]] static Monitor* volatile not_a_leak;
    not_a_leak = process_monitor.exchange(nullptr);
  });
  process_monitor = new Monitor(options.exempt_rules);
}

void note_release(std::string_view call, os::AddressRange bytes) {
  if (monitor() == nullptr) return;
  const os::SavedErrno saved;
  if (is_registered(bytes)) Runtime::between_steps([&] { monitor()->check_release(call, bytes); });
}

}  // namespace verbena::nic::verbs::strict
