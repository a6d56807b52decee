#include "nic/verbs/event_queue.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// With a lock held, the system calls here are raw ones, which are not cancellation points.
namespace verbena::nic::verbs {

Result<os::Descriptor> EventQueue::open_counter() {
  return os::adopt(eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE), "make an event descriptor");
}

Result<std::shared_ptr<EventQueue>> EventQueue::open() {
  return open_counter().map(
      [](os::Descriptor counter) { return std::make_shared<EventQueue>(std::move(counter)); });
}

bool EventQueue::blocks() const { return (syscall(SYS_fcntl, descriptor(), F_GETFL) & O_NONBLOCK) == 0; }

void EventQueue::push(Event event) {
  {
    const std::lock_guard lock(lock_);
    events_.push_back(event);
    count_ = events_.size();
  }
  const uint64_t one = 1;
  syscall(SYS_write, descriptor(), &one, sizeof one);
}

std::optional<EventQueue::Event> EventQueue::pop() {
  for (uint64_t one = 0; read(descriptor(), &one, sizeof one) == sizeof one;) {
    const std::lock_guard lock(lock_);
    if (events_.empty()) continue;  // The count was that of a discarded event.
    const Event event = events_.front();
    events_.pop_front();
    count_ = events_.size();
    if (event.source != nullptr) ++event.source->unacknowledged_events;
    return event;
  }
  return std::nullopt;
}

void EventQueue::discard(const Object& source) {
  if (source.runtime.inherited()) return;
  const std::lock_guard lock(lock_);
  size_t discarded = std::erase_if(events_, [&](const Event& event) { return event.source == &source; });
  count_ = events_.size();
  uint64_t one = 0;
  const iovec buffer{&one, sizeof one};
  for (; discarded != 0; --discarded) syscall(SYS_preadv2, descriptor(), &buffer, 1, -1L, -1L, RWF_NOWAIT);
}

void EventQueue::restart() {
  // A thread that fork left behind may have been inside pop().
  lock_.unlock();
  events_.clear();
  count_ = 0;
  const auto counter = open_counter();
  if (!counter) return;
  fcntl(counter->get(), F_SETFL, fcntl(descriptor(), F_GETFL));
  dup3(counter->get(), descriptor(), O_CLOEXEC);
}

}  // namespace verbena::nic::verbs
