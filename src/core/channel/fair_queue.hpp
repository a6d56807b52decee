#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace verbena::channel {

inline constexpr uint32_t kPriorityLevels = 8;
inline constexpr uint32_t kMaxWeight = 1000;

struct Share {
  uint8_t priority = 0;  ///< Higher is served first.
  uint16_t weight = 1;
};

/// What a FairQueue holds. It stays in one place, and in at most one queue.
class Flow {
 public:
  Share share;
  bool queued() const { return index_ != kAbsent; }

 private:
  friend class FairQueue;
  static constexpr uint32_t kAbsent = UINT32_MAX;

  uint32_t index_ = kAbsent;
  /// Virtual time: bytes served over weight. 64 bits would wrap after four days at 100 Gb/s.
  __uint128_t start_ = 0;
};

/// Strict priority between classes, and start-time fair queueing within one: the flow that has been
/// served least, for its weight, is at the front. One that was idle saves nothing up, but goes first once.
class FairQueue {
 public:
  bool empty() const { return heap_.empty(); }
  Flow& front() const { return *heap_.front().flow; }

  /// Both do nothing if it is so already.
  void insert(Flow& flow);
  void erase(Flow& flow);
  /// The front was served this much. It stays in the queue if `again`.
  void charge_front(uint64_t bytes, bool again);

 private:
  struct Entry {
    __uint128_t order;  ///< | 7 - priority:3 | start:93 | ticket:32 |, so that one comparison decides.
    Flow* flow;
  };

  Entry entry_for(Flow& flow);
  void settle(size_t index, Entry entry);

  std::vector<Entry> heap_;
  uint32_t tickets_ = 0;
  __uint128_t now_[kPriorityLevels]{};
};

}  // namespace verbena::channel
