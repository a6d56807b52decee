#pragma once

#include <sys/types.h>

#include "hosted/exchange/exchange.hpp"
#include "os/descriptor.hpp"

namespace verbena::hosted {

/// A real process of a run, which need not be the simulator's own child. Destroying this kills it.
class Child {
 public:
  explicit Child(pid_t id);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Until it gives the turn back or dies, which counts as Request::kExit. The error tells, after the
  /// program's name, why it will do neither.
  Result<Request> wait_for_turn(Exchange& exchange, Duration compute_limit, bool (*is_interrupted)()) const;
  /// Until it is gone. Gives its status as a shell would, if it is the simulator's own child.
  int wait_for_end() const;

 private:
  bool has_ended(int milliseconds) const;
  Duration processor_time() const;
  bool all_threads_sleep() const;

  pid_t id_;
  os::Descriptor handle_;
};

inline constexpr int kSignalStatus = 128;

void give_turn(ProcessEntry& process);

}  // namespace verbena::hosted
