#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/engine/queue_pair.hpp"

// What a responder does to memory once a request is in order, whichever transport put it in order.
namespace verbena::engine {

enum class Outcome : uint8_t {
  kDone,
  kNotReady,         ///< No receive is posted. Nothing has changed.
  kInvalidRequest,   ///< It breaks the protocol, or the queue pair does not allow the operation.
  kAccessError,      ///< Its key or range is wrong.
  kReceiveTooShort,  ///< This and those below have completed the receive with an error.
  kReceiveBroken,
  kReceiveDenied,  ///< A WRITE with immediate data has a wrong key or range.
};

/// The one place that maps a failure to its NAK, its event, and the requester's status.
wire::Syndrome syndrome_of(Outcome failure);
std::optional<EventType> event_of(Outcome failure);
Status status_of(wire::Syndrome fatal_nak);

/// Counts and explains a request that breaks the protocol.
[[gnu::cold, gnu::noinline]] Outcome reject_request(const QueuePair& queue_pair, const char* cause);

/// Checks a peer's right to all of a READ, WRITE or atomic operation.
Outcome check_remote_access(const QueuePair& queue_pair, Key key, uint64_t address, uint64_t length,
                            uint32_t right);

Outcome check_read(const QueuePair& queue_pair, Key key, uint64_t address, uint64_t length);

[[gnu::noinline]] Outcome invalidate_for_peer(const QueuePair& queue_pair, Key key);

/// Runs a compare-and-swap, fetch-and-add or atomic write. Gives the value that was there.
Outcome run_atomic(const QueuePair& queue_pair, const wire::Packet& request, uint64_t& original);

/// Puts the packets of SENDs and WRITEs in place, and completes their receives.
class Placement {
 public:
  explicit Placement(QueuePair& queue_pair) : queue_pair_(queue_pair) {}

  Outcome place(const wire::Packet& packet, Time now);
  bool mid_message() const { return operation_ != wire::Operation::kInvalid; }
  /// Forgets a message that lost a packet. Its receive serves the next one.
  void abandon() { operation_ = wire::Operation::kInvalid; }
  /// In the error state, flushes a receive that was taken and not completed.
  void stop(Time now);

 private:
  Outcome check_shape(const wire::Packet& packet, const wire::OpcodeInfo& opcode) const;
  Outcome place_send(const wire::Packet& packet, const wire::OpcodeInfo& opcode, Time now);
  Outcome place_write(const wire::Packet& packet, const wire::OpcodeInfo& opcode, Time now);
  [[gnu::cold]] Outcome refuse_write(Outcome failure, const wire::Packet& packet, Time now);
  bool claim_receive();
  void complete(CompletionKind kind, Status status, const wire::Packet& packet, Time now);

  QueuePair& queue_pair_;
  wire::Operation operation_ = wire::Operation::kInvalid;
  bool has_receive_ = false;
  Key write_key_{};
  uint32_t write_length_ = 0;
  uint64_t write_address_ = 0;
  uint64_t offset_ = 0;
  ReceiveRequest receive_;
  std::vector<Segment> kept_segments_;  ///< The receive's, when it outlasts the call that took it.
};

}  // namespace verbena::engine
