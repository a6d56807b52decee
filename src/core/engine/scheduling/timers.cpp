#include "core/engine/scheduling/timers.hpp"

namespace verbena::engine {

void Timed::advance_alarm(Time time) {
  if (alarm_ == kNever) {
    heap_index_ = timers_.heap_.size();
    timers_.heap_.push_back(this);
  }
  alarm_ = time;
  timers_.settle(*this, heap_index_);
}

void Timed::cancel_alarm() {
  if (alarm_ == kNever) return;
  alarm_ = kNever;
  Timed& last = *timers_.heap_.back();
  timers_.heap_.pop_back();
  if (&last != this) timers_.settle(last, heap_index_);
}

void Timers::settle(Timed& timed, uint32_t index) {
  const auto fill_from = [&](uint32_t other) {
    heap_[index] = heap_[other];
    heap_[index]->heap_index_ = index;
    index = other;
  };
  while (index > 0 && timed.alarm_ < heap_[(index - 1) / 2]->alarm_) fill_from((index - 1) / 2);
  for (uint32_t child = 2 * index + 1; child < heap_.size(); child = 2 * index + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1]->alarm_ < heap_[child]->alarm_) ++child;
    if (heap_[child]->alarm_ >= timed.alarm_) break;
    fill_from(child);
  }
  heap_[index] = &timed;
  timed.heap_index_ = index;
}

void Timers::ring(Time now) {
  while (!heap_.empty() && next() <= now) {
    Timed& timed = *heap_.front();
    timed.cancel_alarm();
    timed.handle_timer(now);
  }
}

}  // namespace verbena::engine
