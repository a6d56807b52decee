#pragma once

#include <string>

#include "core/engine/host.hpp"
#include "core/wire/hello.hpp"

// How the runtime calls the layers above it: on any thread, always with the lock held.
namespace verbena::nic::runtime {

/// The verbs library. The events come from inside the engine, so their handlers must not call the Nic.
class EventHandler {
 public:
  virtual void handle_completion_event(engine::CompletionQueue& queue) = 0;
  virtual void handle_event(engine::EventType type, void* owner) = 0;

 protected:
  ~EventHandler() = default;
};

/// The connection manager, or anything else with timers. It is called from outside the engine, so it may
/// call the Nic and the Runtime, except for the functions that drive.
class Agent {
 public:
  /// `path` is as the sender wrote it: its source is the peer.
  virtual void handle_mad(const wire::Path& /*path*/, const wire::Mad& /*mad*/, Time /*now*/) {}
  /// Called once the time given to Runtime::wake_at has come.
  virtual void handle_timer(Time /*now*/) {}
  /// In a forked child, whose copy of the runtime is now inherited(). No hook is called there again.
  virtual void handle_fork() {}
  /// The process is exiting. Called once, before the runtime lingers.
  virtual void handle_exit(Time /*now*/) {}
  /// Whether the exiting process should go on sending and answering. It does so for a bounded time.
  virtual bool has_unfinished_work() const { return false; }
  /// JSON members for `verbena stat`, each followed by a comma.
  virtual std::string describe() const { return {}; }

 protected:
  ~Agent() = default;
};

}  // namespace verbena::nic::runtime
