#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/engine/attributes.hpp"
#include "core/engine/completion_queue.hpp"
#include "core/engine/device.hpp"
#include "core/engine/receive_queue.hpp"
#include "core/engine/send_queue.hpp"
#include "core/engine/transport.hpp"

namespace verbena::engine {

/// The half of a queue pair that a program sees: its queues, attributes, state and completions. Packets are
/// its Transport's job.
class QueuePair final : Timed {
 public:
  QueuePair(Device& owner, Qpn own_number, const QueuePairSpec& own_spec);

  Device& device;
  const Qpn number;
  const QueuePairSpec spec;
  Attributes attributes;
  SendQueue sends;
  QueuePairCounters counters;
  /// As its hello told them.
  std::optional<uint8_t> peer_responder_resources;

  State state() const { return attributes.state; }
  /// Null when it takes no packets: before RTR, and in the error state.
  Transport* transport() const { return state() == State::kError ? nullptr : transport_.get(); }
  /// Not from inside the old one's calls.
  void replace_transport(std::unique_ptr<Transport> transport, Time now);

  Result<> modify(const Attributes& wanted, uint32_t mask, Time now);
  /// Stops the transport and forgets all work and completions.
  void reset(Time now);
  /// The error state: all work is flushed.
  void fail(Time now, std::optional<EventType> event = std::nullopt);
  bool draining() const { return state() == State::kDrained && sends.head() != sends.started(); }
  /// A connection's first packet arrived.
  void note_established();

  Result<> check_send(const SendRequest& request) const;
  Result<> post_send(const SendRequest& request, Time now);
  Result<> post_receive(const ReceiveRequest& request, Time now);

  /// Whether the send queue has a request that may start.
  bool has_waiting_send() const { return sends.started() != sends.tail() && state() == State::kReadyToSend; }
  /// Completes the oldest send request with success.
  void complete_send(Time now);
  /// Completes it with an error and flushes the rest. Only RC's receives are flushed too.
  void fail_send(Status status, Time now);

  ReceiveQueue& receives() { return spec.shared_receives != nullptr ? *spec.shared_receives : own_receives_; }
  /// There must be one. It is this queue pair's to complete, or its transport's to flush.
  ReceiveRequest take_receive();
  /// Receives that were taken before any message came for them still fill the queue.
  void note_lent_receives(uint32_t count) { lent_receives_ = count; }
  /// Fills in the queue pair and the time.
  void complete_receive(const Completion& completion, bool solicited, Time now);
  [[gnu::noinline]] void flush_receive(uint64_t id, Time now);

  void count_resent(uint64_t packets) {
    counters.packets_resent += packets;
    device.counters.packets_resent += packets;
  }
  Route route() const { return device.host.route(number, attributes.path, attributes.destination_qp); }
  /// A packet from this queue pair to its peer.
  void address(wire::Packet& packet) const {
    packet.path = attributes.path;
    packet.destination_qp = attributes.destination_qp;
    packet.source_qp = number;
  }
  MemoryAccess access_to(Key key, uint64_t address, uint64_t length, uint32_t rights) const {
    return {key, address, length, rights, spec.domain, number};
  }

 private:
  /// After a completion queue's overrun. The failure waits for this, so that it does not cut into a packet.
  void handle_timer(Time now) override { fail(now, EventType::kQueuePairFatal); }
  void enter(State before, Time now);
  void retire_send(Status status, Time now);
  [[gnu::noinline]] void flush_sends(Time now);
  void deliver(CompletionQueue& queue, const Completion& completion, bool solicited, Time now);
  [[gnu::cold, gnu::noinline]] void explain_failure(uint64_t id, CompletionKind kind, Status status);
  void notice_drained();

  ReceiveQueue own_receives_;
  std::unique_ptr<Transport> transport_;
  uint32_t lent_receives_ = 0;
  bool established_ = false;
};

}  // namespace verbena::engine
