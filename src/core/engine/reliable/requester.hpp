#pragma once

#include <cstdint>
#include <memory>

#include "core/base/ring.hpp"
#include "core/engine/congestion/controller.hpp"
#include "core/engine/queue_pair.hpp"
#include "core/engine/reliable/retries.hpp"
#include "core/engine/reliable/selective_requester.hpp"
#include "core/engine/reliable/stream.hpp"
#include "core/engine/reliable/window.hpp"

namespace verbena::engine {

/// Turns an RC send queue into packets (requester_send.cpp, requester_train.cpp), and answers into
/// completions or resends (requester_answers.cpp).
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
  /// Gives the next request its place in the stream.
  void number(Work& work, uint32_t packets);
  /// The first packet that may not be outstanding.
  uint64_t send_limit() const;
  /// False if the next request must go alone.
  [[gnu::noinline]] bool send_train(PacketSink& sink, Time now);
  /// All packets before `end` have left, and with them `bytes` of the stream.
  void advance(uint64_t end, uint64_t bytes, Time now);
  void expect_answer(uint64_t packet, bool is_new, Time now);
  /// How the turn ends if a window holds the next packet back.
  std::optional<Turn> held_back() const;
  Turn send_next(Work& work, PacketSink& sink, Time now);
  /// Moves on to the last packet or READ request that has been sent. False if nothing lies between.
  [[gnu::noinline]] bool skip_to_newest();
  [[gnu::noinline]] bool send_repair(PacketSink& sink, Time now);
  /// Sends the start of `span`, and gives what it covered: nothing if the request has failed.
  Span send(Work& work, Span span, bool must_ask, PacketSink& sink, Time now);
  void build_request(const Work& work, Span span, wire::Packet& packet) const;

  void handle_acknowledgement(const wire::Packet& packet, uint64_t count, Time now);
  void handle_rnr_nak(const wire::Packet& packet, Time now);
  void handle_selective_nak(const wire::Packet& packet, uint64_t count, Time now);
  void handle_response(const wire::Packet& packet, uint64_t count, Time now);
  void hold_response(const wire::Packet& packet, uint64_t count, Time now);
  /// Takes a response that starts at the oldest packet. False if the queue pair has failed.
  bool take_response(const wire::Packet& packet, Time now);
  /// Completes what the responder has run. False if a missing response stands in the way.
  bool complete_executed(uint64_t end, Time now);
  void handle_missing_response(Span arrived, Time now);
  void note_progress(const wire::Packet& packet, uint64_t before, Time now);

  void handle_timer(Time now) override;
  void go_back(Time now);
  void seek(uint64_t packet);
  void update_window(Time now);
  /// The first packet that has not left the network: the responder may hold some past a hole.
  uint64_t oldest_in_flight() const;
  bool stopped() const { return queue_pair_.state() == State::kError; }

  QueuePair& queue_pair_;
  Lane& lane_;
  Stream stream_;
  uint64_t position_ = 0;  ///< In the send queue, of the request that has stream_.next.
  uint64_t next_bytes_ = 0;
  uint64_t arrived_bytes_ = 0;  ///< Before oldest_in_flight(). Kept only for a window.
  uint32_t since_ack_request_ = 0;
  Retries retries_;
  bool sounding_ = false;  ///< Resends only the oldest packet and the newest.
  uint64_t went_back_at_ = 0;
  Time timeout_at_ = kNever;
  Time resume_at_ = Time::min();  ///< After an RNR NAK.
  Ring<uint64_t> read_ends_;      ///< Of the READs and atomics outstanding.
  Window window_;
  std::unique_ptr<congestion::Controller> congestion_;
  std::unique_ptr<SelectiveRequester> selective_;
};

}  // namespace verbena::engine
