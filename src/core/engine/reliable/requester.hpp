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
  void wake() { lane_.wake(*this); }
  void handle_answer(const wire::Packet& packet, Time now);
  void enable_selective(Duration round_trip);
  void stop();
  Psn next_psn() const { return Psn(stream_.highest); }

 private:
  Turn take_turn(PacketSink& sink, Time now) override;
  /// Numbers the next request if it may start, or completes it if it sends nothing.
  Turn start_next(Time now);
  Turn send_next(Work& work, PacketSink& sink, Time now);
  [[gnu::noinline]] bool send_repair(PacketSink& sink, Time now);
  /// Sends the start of `span`, and gives what it covered: nothing if the request has failed.
  Span send(Work& work, Span span, bool must_ask, PacketSink& sink, Time now);

  void handle_timer(Time now) override;
  /// False if the queue pair has failed, with `status`.
  bool obey(AckTimer::Verdict verdict, Status status, Time now);
  void go_back(Time now);
  /// After an answer or an alarm: sets the next alarm, and asks for a turn if there is anything to send.
  void reschedule(Time now);
  /// The first packet that has not left the network: the responder may hold some past a hole.
  uint64_t oldest_in_flight() const;
  bool has_repairs() const { return selective_ && selective_->repair.has_marks(); }
  bool stopped() const { return queue_pair_.state() == State::kError; }

  QueuePair& queue_pair_;
  Lane& lane_;
  Stream stream_;
  uint32_t since_ack_request_ = 0;
  bool probing_ = false;  ///< See LaneConfig::probes_after_timeout.
  AckTimer timer_;
  Throttle throttle_;
  std::unique_ptr<SelectiveRequester> selective_;
};

}  // namespace verbena::engine
