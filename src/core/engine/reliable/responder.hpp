#pragma once

#include <cstdint>
#include <memory>

#include "core/engine/placement.hpp"
#include "core/engine/reliable/replies.hpp"
#include "core/engine/reliable/selective_responder.hpp"
#include "core/engine/reliable/time_wait.hpp"

namespace verbena::engine {

/// Puts an RC peer's requests in order, runs each once, and acknowledges them.
class Responder {
 public:
  Responder(QueuePair& queue_pair, const Route& route);

  /// Takes the first packet, and as many after it as need only be placed. Gives how many it took.
  size_t handle_requests(wire::Batch batch, Time now);
  /// From now on, early packets are held and reported.
  void enable_selective(const Route& route, bool sends_bitmaps);
  /// A CNP for the READ responses, from a peer that does not hold its READs back itself.
  void slow_responses(Time now) { replies_.handle_notification(now); }
  /// Tells the requester to send again from the expected PSN.
  void ask_to_go_back(const wire::Packet& request, Time now);
  void stop(Time now);
  Psn expected() const { return Psn(expected_); }

 private:
  size_t handle_in_order(wire::Batch batch, Time now);
  void handle_early(const wire::Packet& packet, uint32_t ahead, Time now);
  void handle_partly_new(const wire::Packet& packet, uint32_t behind, Time now);
  void handle_duplicate(const wire::Packet& packet, Time now);
  /// Runs the request at the expected PSN. True if it went through.
  bool execute(const wire::Packet& packet, Time now);
  /// Moves on past a request that has had its outcome, or refuses it.
  bool conclude(const wire::Packet& packet, Outcome outcome, Time now);
  [[gnu::noinline]] void execute_held(const wire::Packet& packet, Time now);
  [[gnu::noinline]] void handle_trimmed(const wire::Packet& packet, int32_t ahead, Time now);
  [[gnu::noinline]] Outcome execute_read(const wire::Packet& packet);
  [[gnu::noinline]] Outcome execute_atomic(const wire::Packet& packet, Time now);
  void answer_atomic(const wire::Packet& packet, uint64_t original, Time now);
  [[gnu::noinline]] void refuse_request(Outcome outcome, const wire::Packet& packet, Time now);
  [[gnu::noinline]] void acknowledge(const wire::Packet& request, Time now);
  /// The same, with a report of what is held if there is anything to say.
  [[gnu::noinline]] void report(const wire::Packet& request, SelectiveResponder::Cause cause, Time now);
  uint32_t psns_of(const wire::Packet& packet) const;
  bool holds_packets() const { return selective_ && !selective_->early.empty(); }

  QueuePair& queue_pair_;
  uint64_t expected_;  ///< Counts packets without wrapping; its low 24 bits are the PSN.
  uint32_t msn_ = 0;
  /// A NAK has told the requester to go back, so later packets are dropped in silence until it has.
  bool awaiting_resend_ = false;
  bool failing_ = false;
  /// Go-back-N: the first packet ahead whose header came alone, and the last.
  uint64_t first_trimmed_ = UINT64_MAX;
  uint64_t last_trimmed_ = 0;
  Time nak_repeat_at_ = kNever;
  Time last_request_at_ = Time::min();
  Placement placement_;
  Replies replies_;
  AtomicResults atomics_;
  std::unique_ptr<SelectiveResponder> selective_;
};

}  // namespace verbena::engine
