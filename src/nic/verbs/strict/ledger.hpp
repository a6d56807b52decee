#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/engine/receive_queue.hpp"
#include "os/address_range.hpp"
#include "os/stack_trace.hpp"

// What a program has posted, and cannot yet know to be complete.
namespace verbena::nic::verbs {
struct QueuePair;
struct Region;
struct SharedQueue;
}  // namespace verbena::nic::verbs

namespace verbena::nic::verbs::strict {

struct Buffer {
  os::AddressRange bytes;  ///< Where it lies in this process.
  engine::Key key{};       ///< 0 for inline data.
};

struct Posted {
  /// The first bytes that it shares with the range; empty if none.
  os::AddressRange overlap(os::AddressRange range) const;
  os::AddressRange overlap(const Posted& other) const;

  uint64_t id = 0;
  uint64_t serial = 0;  ///< Counts the process's posts.
  std::vector<Buffer> buffers;
  os::StackTrace stack;
};

struct Send : Posted {
  bool fetches() const;
  bool is_inline() const { return (flags & engine::kInline) != 0; }
  bool is_signalled() const { return (flags & engine::kSignalled) != 0; }
  /// Such as "the WRITE with wr_id 5".
  std::string describe() const;

  engine::Verb verb{};
  uint8_t flags = 0;
  /// Its completion is not polled, but it is acknowledged and the peer's answer has been.
  bool is_answered = false;
  uint64_t receives_taken = 0;     ///< When it was posted.
  std::optional<uint64_t> digest;  ///< Of the bytes that it sends, while they must not change.
};

struct Receive : Posted {
  std::shared_ptr<os::StackTrace> released_at;  ///< The call that took its buffer or its region.
};

/// The latest receives of one queue. Those that messages have taken stay for a while.
class Receives {
 public:
  explicit Receives(const engine::ReceiveQueue& queue) : queue_(queue) {}

  void add(Receive receive);
  uint64_t taken() const { return posted_ - queue_.size(); }
  /// Calls `visit(Receive&)` for those from the one numbered `first`, up to but not including `last`.
  template <typename Visit>
  void for_each(uint64_t first, uint64_t last, Visit visit) {
    const uint64_t oldest = posted_ - latest_.size();
    for (uint64_t number = std::max(first, oldest); number < last; ++number) visit(latest_[number - oldest]);
  }
  template <typename Visit>
  void for_each_waiting(Visit visit) {
    for_each(taken(), posted_, visit);
  }

 private:
  const engine::ReceiveQueue& queue_;
  std::deque<Receive> latest_;
  uint64_t posted_ = 0;
};

/// One queue pair's.
struct Ledger {
  /// False once it has failed or been reset: then the NIC has let go of its sends.
  bool is_sending() const;
  bool is_receiving() const;
  /// How many of the oldest sends the NIC has finished.
  size_t finished() const;

  QueuePair& queue_pair;
  std::shared_ptr<Receives> receives;  ///< Shared with the others that use the same queue.
  /// A send leaves when its completion, or a later one, is polled.
  std::deque<Send> sends;
  uint32_t fetches = 0;  ///< The READs and atomics among them that are not answered.
};

}  // namespace verbena::nic::verbs::strict
