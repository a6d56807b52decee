#pragma once

#include <deque>
#include <memory>

#include "nic/verbs/object.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::verbs {

/// Events that wait for the program, behind a descriptor that it can poll or make non-blocking. The
/// descriptor is an eventfd that counts them. Any thread may call any function.
///
/// A call that waits takes a share of the queue first: as with the kernel's device, it must not notice that
/// another thread destroys the channel or closes the context.
class EventQueue {
 public:
  struct Event {
    Object* source = nullptr;  ///< Null for an event of the port.
    ibv_event_type type{};
  };

  static Result<os::Descriptor> open_counter();
  static Result<std::shared_ptr<EventQueue>> open();
  explicit EventQueue(os::Descriptor counter) : counter_(std::move(counter)) {}

  int descriptor() const { return counter_.get(); }
  const std::atomic<size_t>& count() const { return count_; }
  /// False if the program has made the descriptor non-blocking.
  bool blocks() const;
  void push(Event event);
  /// Blocks, or not, as read() on the descriptor does; nothing, with errno set, if that fails. The event
  /// then counts as unacknowledged.
  std::optional<Event> pop();
  void discard(const Object& source);
  /// In a forked child: drops the parent's events, and parts from its descriptor.
  void restart();

 private:
  os::Descriptor counter_;
  runtime::Lock lock_;
  std::deque<Event> events_;
  std::atomic<size_t> count_ = 0;  ///< Of events_, for reading without the lock.
};

}  // namespace verbena::nic::verbs
