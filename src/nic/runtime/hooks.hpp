#pragma once

#include "core/engine/host.hpp"
#include "core/wire/hello.hpp"
#include "nic/status/description.hpp"

// How the runtime calls the layers above it: on any thread, always with the lock held.
namespace verbena::nic::runtime {

/// Why a port is down. It is up once no cause is left.
enum class Outage : uint8_t { kPlanned = 1, kInterface = 2, kCommand = 4 };

/// The verbs library. The events come from inside the engine, so their handlers must not call the Nic.
class EventHandler {
 public:
  virtual void handle_completion_event(engine::CompletionQueue& queue) = 0;
  virtual void handle_event(engine::EventType type, void* owner) = 0;
  virtual void handle_port_event(bool up) = 0;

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
  /// The device had closed, and is open again, perhaps in another slot.
  virtual void handle_reopen() {}
  /// The device is closing, or the process exiting. Called before the runtime lingers.
  virtual void handle_exit(Time /*now*/) {}
  /// Whether the closing device should go on sending and answering. It does so for a bounded time.
  virtual bool has_unfinished_work() const { return false; }
  /// Adds what it knows, for `verbena stat`.
  virtual void describe(status::Description& /*description*/) const {}

 protected:
  ~Agent() = default;
};

}  // namespace verbena::nic::runtime
