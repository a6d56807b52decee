#include "core/channel/fair_queue.hpp"

#include <algorithm>

namespace verbena::channel {
namespace {

constexpr uint64_t kTicksPerByte = 4096;

}  // namespace

void FairQueue::insert(Contender& contender) {
  if (contender.queued()) return;
  const __uint128_t now = now_[contender.share.priority];
  // Just before the present, so that it does not wait for the rest of a round.
  if (contender.start_ < now) contender.start_ = now - 1;
  contender.ticket_ = tickets_++;
  heap_.push_back(&contender);
  settle(heap_.size() - 1, contender);
}

void FairQueue::erase(Contender& contender) {
  if (!contender.queued()) return;
  Contender& last = *heap_.back();
  heap_.pop_back();
  if (&last != &contender) settle(contender.index_, last);
  contender.index_ = Contender::kAbsent;
}

void FairQueue::charge_front(uint64_t bytes, bool again) {
  Contender& served = front();
  __uint128_t& now = now_[served.share.priority];
  now = std::max(now, served.start_);
  served.start_ += bytes * kTicksPerByte / served.share.weight;
  served.ticket_ = tickets_++;
  if (again) {
    settle(0, served);
  } else {
    erase(served);
  }
}

bool FairQueue::before(const Contender& a, const Contender& b) {
  if (a.share.priority != b.share.priority) return a.share.priority > b.share.priority;
  return a.start_ != b.start_ ? a.start_ < b.start_ : a.ticket_ < b.ticket_;
}

/// Puts the contender in the hole at `index`, or as far above or below it as the order demands.
void FairQueue::settle(size_t index, Contender& contender) {
  const auto fill_hole_from = [&](size_t other) {
    heap_[index] = heap_[other];
    heap_[index]->index_ = index;
    index = other;
  };
  while (index > 0 && before(contender, *heap_[(index - 1) / 2])) fill_hole_from((index - 1) / 2);
  for (size_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
    if (child + 1 < heap_.size() && before(*heap_[child + 1], *heap_[child])) ++child;
    if (!before(*heap_[child], contender)) break;
    fill_hole_from(child);
  }
  heap_[index] = &contender;
  contender.index_ = index;
}

}  // namespace verbena::channel
