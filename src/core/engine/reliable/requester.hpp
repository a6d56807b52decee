#pragma once

#include <cstdint>
#include <memory>

#include "core/engine/queue_pair.hpp"
#include "core/engine/reliable/ack_timer.hpp"
#include "core/engine/reliable/selective_requester.hpp"
#include "core/engine/reliable/stream.hpp"
#include "core/engine/reliable/throttle.hpp"

namespace verbena::engine {

/// Turns an RC send queue into packets, and sends again what its parts find to be lost.
///
///   Stream: which packet is next     Throttle: whether it may go     SelectiveRequester: the holes
///   Completer: what an answer means  AckTimer: what a silence means
class Requester final : Sender, Timed {
 public:
  Requester(QueuePair& queue_pair, const Route& route);

  void start();
  void wake() { tx_queue_.wake(*this); }
  void handle_answer(const wire::Packet& packet, Time now);
  void handle_notification(const wire::Packet& packet, Time now);
  void enable_selective(const Route& route);
  void stop();
  Psn next_psn() const { return Psn(stream_.highest); }
  bool is_controlled() const { return throttle_.controller() != nullptr; }
  FlowState flow_state() const { return throttle_.state(round_trip_); }

 private:
  Turn take_turn(PacketSink& sink, Time now) override;
  /// Numbers the next request if it may start, or completes it if it sends nothing.
  Turn start_next(Time now);
  Turn send_next(Work& work, PacketSink& sink, Time now);
  [[gnu::noinline]] bool resend(PacketSink& sink, Time now);
  /// After a probe of go-back-N has left. True if the next packet is another.
  [[gnu::noinline]] bool continue_probing(Time now);
  /// Sends the start of `span`, and gives what it covered: nothing if the request has failed. With room for
  /// more than one packet in `batch_room`, that may reach into the next requests, which it starts.
  Span send(Work& work, Span span, bool must_ask, uint64_t batch_room, PacketSink& sink, Time now);
  /// The first packet or burst of `span`. False if a key is wrong.
  bool describe(const Work& work, Span span, const PacketSink& sink, wire::Packet& packet) const;

  /// The bytes that wait to be sent, as far as they can be told without looking at each request.
  uint64_t backlog(const Work& work) const;

  /// Tells the throttle what an answer has shown.
  void give_feedback(const wire::Packet& answer, Duration round_trip, Time now);
  void detect_losses(Time now);
  /// Tells the throttle of the packets that were found lost since `lost_before` were.
  void report_losses(uint64_t lost_before, bool trimmed, Time now);
  Volume in_flight() const;
  /// The first packet that nothing is known of.
  uint64_t edge() const;
  /// The mean payload of the outstanding packets, which stands for each hole's.
  uint64_t mean_bytes() const;

  void handle_timer(Time now) override;
  /// False if the queue pair has failed, with `status`.
  bool obey(AckTimer::Verdict verdict, Status status, Time now);
  void go_back(Time now);
  /// After an answer or an alarm: sets the next alarm, and asks for a turn if there is anything to send.
  void reschedule(Time now);
  bool has_resends() const { return selective_ && selective_->has_resends(); }
  bool stopped() const { return queue_pair_.state() == State::kError; }

  QueuePair& queue_pair_;
  TxQueue& tx_queue_;
  Stream stream_;
  uint32_t since_ack_request_ = 0;
  uint8_t probes_due_ = 0;  ///< The oldest packet, then the newest. See TxQueueConfig::probes_after_timeout.
  AckTimer timer_;
  RoundTrip round_trip_;
  Throttle throttle_;
  std::unique_ptr<SelectiveRequester> selective_;
};

}  // namespace verbena::engine
