#pragma once

#include <cstdint>
#include <vector>

#include "core/engine/placement.hpp"
#include "core/engine/stateless/chain.hpp"

namespace verbena::engine::stateless {

/// Carries out, at the client, the requests that the server's program posts. The client fetches the bytes of
/// a SEND or WRITE with gets, and delivers those of a READ or an atomic operation with puts.
class ServedRequests final : Chain::Owner, Timed {
 public:
  explicit ServedRequests(ClientLink& link);

  Chain chain;

  /// False if the request makes no sense.
  bool handle_request(const Message& message, Time now);
  void stop(Time now);

 private:
  struct Request {
    Message message;  ///< Without its body.
    std::vector<std::byte> body;
    bool admitted = false;  ///< A READ that has been checked, or an atomic operation that has run.
    uint64_t atomic_result = 0;

    Verb verb() const { return Verb(message.verb); }
  };

  bool next_step(Step& step, Time now) override;
  bool load(const Step& step, wire::Packet& packet) override;
  void handle_unreadable(const Step& step, Time now) override;
  bool finish(const Step& step, const std::byte* bytes, Time now) override;
  void handle_refusal(const Step& step, Verdict verdict, Time now) override;
  void handle_timer(Time now) override;

  /// Does what the oldest requests need no packet for.
  void advance(Time now);
  Outcome admit(Request& request, Time now);
  /// Gives the next bytes of a SEND or WRITE to the placement, once they make up a standard packet.
  Outcome place(const Request& request, const std::byte* bytes, uint32_t length, Time now);
  /// False if the outcome is a failure or a wait.
  bool settle(Outcome outcome, Time now);
  void complete_oldest();
  /// Fails the server's request, and leaves this queue pair as it is.
  void give_up(Status status);

  ClientLink& link_;
  QueuePair& queue_pair_;
  Ring<Request> requests_;
  uint64_t cutting_ = 0;  ///< The request that the next step belongs to.
  uint32_t offset_ = 0;
  uint32_t placed_ = 0;             ///< Of the oldest request.
  std::vector<std::byte> partial_;  ///< The start of a packet that spans two grants.
  bool waits_for_receive_ = false;
  Retries retries_;
  Placement placement_;
};

}  // namespace verbena::engine::stateless
