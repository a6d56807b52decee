#pragma once

#include <cstdint>
#include <vector>

#include "core/engine/stateless/chain.hpp"

namespace verbena::engine::stateless {

/// Carries out a client's own send queue. A request's bytes go by puts or gets. Once they are answered, one
/// that the server's program must see (a SEND, immediate data, an atomic operation) is reported to its host
/// software, and is complete when that report has been taken.
///
///   head <= moved_ <= started
///      | reported | moving bytes |
class OwnRequests final : Chain::Owner, Timed {
 public:
  explicit OwnRequests(ClientLink& link);

  Chain chain;

  /// False if the server has lent more than any would.
  bool handle_receive(const Message& message);
  void handle_no_receive(const Message& message, Time now);
  void handle_receipt(const Receipt& receipt, Time now);
  void stop();

 private:
  bool next_step(Step& step, Time now) override;
  bool load(const Step& step, wire::Packet& packet) override;
  void handle_unreadable(const Step& step, Time now) override;
  bool finish(const Step& step, const std::byte* bytes, Time now) override;
  void handle_refusal(const Step& step, Verdict verdict, Time now) override;
  void handle_timer(Time now) override;

  /// Starts the next request if it may. One with no bytes to move is reported at once.
  bool start_next(Time now);
  bool keeps_order(const Work& work) const;
  void ask_for_receives();
  void report_moved();
  void retire(Time now);

  ClientLink& link_;
  QueuePair& queue_pair_;
  SendQueue& sends_;
  uint64_t moved_;
  uint64_t reports_end_ = 0;  ///< Past the last request that has a report.
  uint64_t barrier_end_ = 0;  ///< Past the last that the host software carries out, which nothing may pass.
  bool cutting_ = false;      ///< The last started request has steps to come.
  uint32_t offset_ = 0;
  uint64_t atomic_result_ = 0;

  Ring<std::vector<std::byte>> receives_;  ///< The grants of those that the server has lent.
  bool asked_ = false;
  Retries retries_;
};

}  // namespace verbena::engine::stateless
