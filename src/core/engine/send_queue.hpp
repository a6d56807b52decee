#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/engine/attributes.hpp"
#include "core/engine/work.hpp"

namespace verbena::engine {

/// wire::kImmediate, wire::kInvalidate or 0.
constexpr uint16_t ending_of(Verb verb) {
  if (verb == Verb::kSendImmediate || verb == Verb::kWriteImmediate) return wire::kImmediate;
  return verb == Verb::kSendInvalidate ? wire::kInvalidate : 0;
}

/// A posted send request. Its slot goes on with what varies in size:
///
///   | Work | DatagramTarget (UD only) | segments, or inline bytes, or a WindowBinding |
struct Work {
  uint64_t id;
  Verb verb;
  uint8_t flags;
  Status status;  ///< Not kSuccess: it fails once all before it are complete.
  uint8_t segment_count;
  uint32_t length;
  uint32_t immediate;
  Key remote_key;
  uint64_t remote_address;
  uint64_t operand;
  uint64_t compare;

  // Its place in the connection's stream of packets and of bytes, given when it starts.
  uint64_t first;
  uint64_t first_byte;
  uint32_t packets;
  uint32_t body_offset;

  uint64_t end() const { return first + packets; }
  bool is_inline() const { return (flags & kInline) != 0; }
  bool is_local() const { return verb == Verb::kBindWindow || verb == Verb::kLocalInvalidate; }
  bool is_atomic() const { return verb == Verb::kCompareSwap || verb == Verb::kFetchAdd; }
  bool fetches() const { return verb == Verb::kRead || is_atomic(); }
  /// Whether only a response of its own completes it, and no later acknowledgement.
  bool needs_response() const { return fetches() || verb == Verb::kAtomicWrite; }
  bool is_write() const { return verb == Verb::kWrite || verb == Verb::kWriteImmediate; }
  uint16_t ending() const { return ending_of(verb); }

  const std::byte* body() const { return reinterpret_cast<const std::byte*>(this) + body_offset; }
  std::span<const Segment> segments() const {
    return {reinterpret_cast<const Segment*>(body()), segment_count};
  }
  const WindowBinding& binding() const { return *reinterpret_cast<const WindowBinding*>(body()); }
  const DatagramTarget& datagram() const { return *reinterpret_cast<const DatagramTarget*>(this + 1); }
};

/// Posted send requests, by position: the count of those posted before.
///
///   head() <= started() <= tail()
///     | on the wire | waiting |
class SendQueue {
 public:
  explicit SendQueue(const QueuePairSpec& spec);

  uint64_t head() const { return head_; }
  uint64_t started() const { return started_; }
  uint64_t tail() const { return tail_; }
  uint32_t size() const { return static_cast<uint32_t>(tail_ - head_); }
  bool empty() const { return head_ == tail_; }

  Work& at(uint64_t position) const {
    return *reinterpret_cast<Work*>(&slots_[(position & mask_) * stride_]);
  }
  Work& front() const { return at(head_); }

  /// The request must have passed check_send(), and there must be room.
  void push(const SendRequest& request);
  void start_next() { ++started_; }
  /// Makes all wait again, for a transport that takes over from one that delivered nothing.
  void restart() { started_ = head_; }
  void pop() {
    if (started_ == head_++) ++started_;
  }
  void clear() { head_ = started_ = tail_; }

 private:
  uint64_t head_ = 0;
  uint64_t started_ = 0;
  uint64_t tail_ = 0;
  uint32_t mask_;
  uint32_t body_offset_;
  uint32_t stride_;
  std::unique_ptr<std::byte[]> slots_;
};

/// Why a request had its status from the moment that it was posted.
std::string fault_at_post(const Work& work);

/// What a post must refuse at once, given the queue pair's type and limits.
Result<> check_request(const QueuePairSpec& spec, const SendRequest& request);

}  // namespace verbena::engine
