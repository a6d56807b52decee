#include "core/engine/queue_pair.hpp"

#include <cerrno>

#include "core/engine/stateless/roles.hpp"
#include "core/engine/transitions.hpp"
#include "core/engine/unreliable/connected.hpp"
#include "core/engine/unreliable/datagram.hpp"

namespace verbena::engine {
namespace {

CompletionKind kind_of(Verb verb) {
  switch (verb) {
    case Verb::kWrite:
    case Verb::kWriteImmediate: return CompletionKind::kWrite;
    case Verb::kRead: return CompletionKind::kRead;
    case Verb::kCompareSwap: return CompletionKind::kCompareSwap;
    case Verb::kFetchAdd: return CompletionKind::kFetchAdd;
    case Verb::kLocalInvalidate: return CompletionKind::kLocalInvalidate;
    case Verb::kBindWindow: return CompletionKind::kBindWindow;
    case Verb::kAtomicWrite: return CompletionKind::kAtomicWrite;
    default: return CompletionKind::kSend;
  }
}

std::unique_ptr<Transport> make_transport(QueuePair& queue_pair) {
  switch (queue_pair.spec.type) {
    case QueuePairType::kRc: return stateless::make_reliable_transport(queue_pair);
    case QueuePairType::kUc: return std::make_unique<UnreliableConnection>(queue_pair);
    default: return std::make_unique<DatagramTransport>(queue_pair);
  }
}

}  // namespace

QueuePair::QueuePair(Device& owner, Qpn own_number, const QueuePairSpec& own_spec)
    : Timed(owner.timers),
      device(owner),
      number(own_number),
      spec(own_spec),
      sends(own_spec),
      own_receives_(spec.domain, spec.shared_receives != nullptr ? 0 : spec.receive_capacity,
                    spec.max_receive_segments) {}

void QueuePair::replace_transport(std::unique_ptr<Transport> transport, Time now) {
  transport_->stop(now);
  transport_ = std::move(transport);
  sends.restart();
  if (state() >= State::kReadyToSend) transport_->start_sending(now);
  if (has_waiting_send()) transport_->handle_send_posted(now);
}

Result<> QueuePair::modify(const Attributes& wanted, uint32_t mask, Time now) {
  if (auto checked = check_modification(spec.type, state(), wanted, mask, device.config.mtu); !checked) {
    return checked;
  }
  const State before = state();
  const State after = (mask & kState) != 0 ? wanted.state : before;
  if (after == State::kReset) {
    reset(now);
  } else if (after == State::kError) {
    fail(now);
  } else if (draining()) {
    return refuse(EINVAL, "the send queue is still draining; wait for IBV_EVENT_SQ_DRAINED");
  } else if ((mask & kAddressVector) != 0 && transport_ &&
             wanted.path.destination != attributes.path.destination) {
    return refuse(EOPNOTSUPP, "a connected queue pair cannot move to another peer; reset it first");
  } else {
    attributes.drain_notice = false;
    apply_modification(attributes, wanted, mask);
    enter(before, now);
  }
  return {};
}

void QueuePair::enter(State before, Time now) {
  if (state() == State::kReadyToReceive) transport_ = make_transport(*this);
  if (!transport_) return;
  if (before == State::kReadyToReceive) transport_->start_sending(now);
  if (before != State::kInit) transport_->handle_modified(now);
  if (has_waiting_send()) transport_->handle_send_posted(now);
  notice_drained();
}

void QueuePair::reset(Time now) {
  if (transport() != nullptr) transport_->stop(now);
  transport_.reset();
  cancel_alarm();
  attributes = {};
  established_ = false;
  peer_responder_resources.reset();
  sends.clear();
  while (!own_receives_.empty()) own_receives_.take();
  device.keys.unbind_all(number);
  device.blamed.erase(number);
  spec.send_completions->discard(number);
  if (spec.receive_completions != spec.send_completions) spec.receive_completions->discard(number);
}

void QueuePair::fail(Time now, std::optional<EventType> event) {
  if (state() == State::kError) return;
  attributes.state = State::kError;
  if (event) {
    ++counters.errors;
    device.host.handle_event(*event, spec.owner);
  }
  flush_sends(now);
  if (transport_) transport_->stop(now);
  while (!own_receives_.empty()) flush_receive(own_receives_.take().id, now);
  if (spec.shared_receives != nullptr) device.host.handle_event(EventType::kLastReceiveReached, spec.owner);
}

void QueuePair::note_established() {
  if (state() != State::kReadyToReceive || std::exchange(established_, true)) return;
  device.host.handle_event(EventType::kCommunicationEstablished, spec.owner);
}

void QueuePair::notice_drained() {
  if (state() != State::kDrained || draining() || !std::exchange(attributes.drain_notice, false)) return;
  device.host.handle_event(EventType::kSendQueueDrained, spec.owner);
}

Result<> QueuePair::check_send(const SendRequest& request) const {
  if (state() < State::kReadyToSend) {
    return refuse(EINVAL, "the queue pair is in {}, and sending needs RTS", state_name(state()));
  }
  return check_request(spec, request);
}

Result<> QueuePair::post_send(const SendRequest& request, Time now) {
  if (auto checked = check_send(request); !checked) return checked;
  if (sends.size() >= spec.send_capacity) {
    return refuse(ENOMEM, "the send queue is full, with {} requests", spec.send_capacity);
  }
  sends.push(request);
  if (state() == State::kReadyToSend) [[likely]] {
    transport_->handle_send_posted(now);
  } else if (state() != State::kDrained) {
    flush_sends(now);
  }
  return {};
}

Result<> QueuePair::post_receive(const ReceiveRequest& request, Time now) {
  if (state() == State::kReset) return refuse(EINVAL, "the queue pair is in RESET; move it to INIT first");
  if (spec.shared_receives != nullptr) {
    return refuse(EINVAL, "the queue pair uses a shared receive queue; post to that");
  }
  if (lent_receives_ != 0 && own_receives_.size() + lent_receives_ == own_receives_.capacity()) [[unlikely]] {
    return own_receives_.refuse_full();
  }
  if (auto posted = own_receives_.post(request); !posted) return posted;
  if (state() == State::kError) {
    flush_receive(own_receives_.take().id, now);
  } else if (transport_) {
    transport_->handle_receive_posted(now);
  }
  return {};
}

void QueuePair::explain_failure(uint64_t id, CompletionKind kind, Status status) {
  device.explain(number, [&] {
    const auto cause = device.blamed.extract(number);
    return fmt::format("the {} with wr_id {} failed with IBV_WC_{}{}",
                       kind >= CompletionKind::kReceive ? "receive" : "request", id, status_name(status),
                       cause ? ": " + cause.mapped() : "");
  });
}

void QueuePair::deliver(CompletionQueue& queue, const Completion& completion, bool solicited, Time now) {
  if (completion.status == Status::kFlushed) {
    ++device.counters.completions_flushed;
  } else if (completion.status != Status::kSuccess) {
    ++device.counters.completion_errors;
    ++counters.errors;
    explain_failure(completion.id, completion.kind, completion.status);
  }
  if (queue.make_room()) [[likely]] {
    return queue.push(completion, number, now, solicited, device.host);
  }
  // The cause is told first: a program may exit as soon as it has the event.
  if (!queue.overrun()) {
    device.explain(number, [&] {
      return queue.size() < queue.capacity()
                 ? fmt::format("a completion queue overran at {} entries: there is no memory for more",
                               queue.size())
                 : fmt::format(
                       "a completion queue of {} entries overran; poll it more often, or make it larger",
                       queue.capacity());
    });
  }
  if (state() != State::kError) set_alarm(now);
  queue.report_overrun(device.host);
}

void QueuePair::retire_send(Status status, Time now) {
  const Work& work = sends.front();
  if (status != Status::kSuccess || spec.signal_all || (work.flags & kSignalled) != 0) {
    deliver(*spec.send_completions,
            {.id = work.id, .status = status, .kind = kind_of(work.verb), .length = work.length}, false, now);
  }
  sends.pop();
}

void QueuePair::complete_send(Time now) {
  ++device.counters.requests_completed;
  retire_send(Status::kSuccess, now);
  notice_drained();
}

void QueuePair::fail_send(Status status, Time now) {
  if (!device.blamed.contains(number) && sends.front().status == status) {
    device.blame(number, [&] { return fault_at_post(sends.front()); });
  }
  retire_send(status, now);
  if (spec.type == QueuePairType::kRc) return fail(now);
  attributes.state = State::kSendError;
  flush_sends(now);
}

void QueuePair::flush_sends(Time now) {
  while (!sends.empty()) retire_send(Status::kFlushed, now);
}

ReceiveRequest QueuePair::take_receive() {
  ReceiveQueue& queue = receives();
  const ReceiveRequest request = queue.take();
  if (queue.size() < queue.limit()) [[unlikely]] {
    queue.set_limit(0);
    device.host.handle_event(EventType::kSharedQueueLimit, queue.owner());
  }
  return request;
}

void QueuePair::complete_receive(const Completion& completion, bool solicited, Time now) {
  device.counters.receives_completed += completion.status == Status::kSuccess;
  deliver(*spec.receive_completions, completion, solicited, now);
}

void QueuePair::flush_receive(uint64_t id, Time now) {
  complete_receive({.id = id, .status = Status::kFlushed, .kind = CompletionKind::kReceive}, false, now);
}

}  // namespace verbena::engine
