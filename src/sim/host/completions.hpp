#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "sim/model/workload.hpp"

namespace verbena::sim {

/// A host's completion queues, each with the application's handler.
class Completions {
 public:
  engine::CompletionQueue& make_queue(CompletionHandler handler) {
    engine::CompletionQueue& queue = listeners_.emplace_back(std::move(handler)).queue;
    queue.arm(false);
    return queue;
  }

  void notify(engine::CompletionQueue& queue) { notified_.push_back(static_cast<Listener*>(queue.owner())); }
  bool pending() const { return !notified_.empty(); }

  /// Empties the queues into `take(handler, completion)`, which may cause more.
  template <typename Take>
  void drain(Take take) {
    while (pending()) {
      Listener& listener = *notified_.back();
      notified_.pop_back();
      while (!listener.queue.empty()) {
        const engine::Completion completion = listener.queue.front();
        listener.queue.pop();
        take(listener.handler, completion);
      }
      listener.queue.arm(false);
    }
  }

 private:
  struct Listener {
    explicit Listener(CompletionHandler given) : queue(UINT32_MAX, this), handler(std::move(given)) {}

    engine::CompletionQueue queue;
    CompletionHandler handler;
  };

  std::vector<Listener*> notified_;
  std::deque<Listener> listeners_;
};

}  // namespace verbena::sim
