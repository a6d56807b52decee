#include "core/channel/fair_queue.hpp"

#include <algorithm>

namespace verbena::channel {
namespace {

constexpr uint64_t kTicksPerByte = 4096;

}  // namespace

FairQueue::Entry FairQueue::entry_for(Flow& flow) {
  return {__uint128_t{kPriorityLevels - 1 - flow.share.priority} << 125 | flow.start_ << 32 | tickets_++,
          &flow};
}

void FairQueue::insert(Flow& flow) {
  if (flow.queued()) return;
  const __uint128_t now = now_[flow.share.priority];
  // Just before the present, so that it does not wait for the rest of a round.
  if (flow.start_ < now) flow.start_ = now - 1;
  heap_.emplace_back();
  settle(heap_.size() - 1, entry_for(flow));
}

void FairQueue::erase(Flow& flow) {
  if (!flow.queued()) return;
  const Entry last = heap_.back();
  heap_.pop_back();
  if (last.flow != &flow) settle(flow.index_, last);
  flow.index_ = Flow::kAbsent;
}

void FairQueue::charge_front(uint64_t bytes, bool again) {
  Flow& served = front();
  __uint128_t& now = now_[served.share.priority];
  now = std::max(now, served.start_);
  served.start_ += bytes * kTicksPerByte / served.share.weight;
  if (again) {
    settle(0, entry_for(served));
  } else {
    erase(served);
  }
}

/// Puts the entry in the hole at `index`, or as far above or below it as the order demands. Most belong near
/// the bottom, so the hole sinks all the way first, which takes no branch that is hard to predict.
void FairQueue::settle(size_t index, Entry entry) {
  Entry* const heap = heap_.data();
  const size_t size = heap_.size();
  const auto fill_hole_from = [&](size_t other) {
    heap[index] = heap[other];
    heap[index].flow->index_ = index;
    index = other;
  };
  for (size_t child = 2 * index + 1; child < size; child = 2 * index + 1) {
    const size_t other = std::min(child + 1, size - 1);
    fill_hole_from(child + static_cast<size_t>(heap[other].order < heap[child].order));
  }
  while (index > 0 && entry.order < heap[(index - 1) / 2].order) fill_hole_from((index - 1) / 2);
  heap[index] = entry;
  entry.flow->index_ = index;
}

}  // namespace verbena::channel
