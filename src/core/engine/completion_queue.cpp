#include "core/engine/completion_queue.hpp"

#include <new>

#include "core/engine/host.hpp"

namespace verbena::engine {

void CompletionQueue::discard(Qpn queue_pair) {
  for (size_t left = entries_.size(); left > 0; --left) {
    const Completion completion = entries_.front();
    entries_.pop_front();
    if (completion.queue_pair != queue_pair) entries_.push_back(completion);
  }
}

void CompletionQueue::notify(bool solicited, Host& host) {
  if (armed_ == Armed::kSolicited && !solicited) return;
  armed_ = Armed::kNo;
  host.handle_completion_event(*this);
}

bool CompletionQueue::grow() {
  if (size() >= capacity_ || overrun_) return false;
  try {
    entries_.reserve(size() + 1);
  } catch (const std::bad_alloc&) {
    return false;
  }
  room_ = static_cast<uint32_t>(std::min<size_t>(std::bit_ceil(size() + 1), capacity_));
  return true;
}

void CompletionQueue::report_overrun(Host& host) {
  room_ = 0;
  if (!std::exchange(overrun_, true)) host.handle_event(EventType::kCompletionQueueError, owner_);
}

}  // namespace verbena::engine
