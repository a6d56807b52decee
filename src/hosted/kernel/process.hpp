#pragma once

#include <fmt/core.h>
#include <linux/prctl.h>

#include <cerrno>
#include <memory>
#include <vector>

#include "hosted/kernel/raw.hpp"
#include "hosted/kernel/thread.hpp"
#include "hosted/kernel/timers.hpp"

// The state of one process in virtual time. It is "in the kernel" while this library runs on the program's
// behalf: then system calls are real, and no handler of the program's runs.
namespace verbena::hosted::kernel {

/// The NIC, as the scheduler drives it. Called in the kernel.
class Peripheral {
 public:
  virtual void begin_turn() {}
  virtual void end_turn() {}
  virtual Picoseconds next_step() = 0;
  virtual void step() = 0;
  /// The running thread is in the middle of a verb, so time must stand still.
  virtual bool is_in_use() { return false; }
  /// In a new child, which then has no peripheral.
  virtual void handle_fork() {}

 protected:
  ~Peripheral() = default;
};

struct Process {
  Exchange* exchange = nullptr;
  ProcessEntry* entry = nullptr;
  std::vector<std::unique_ptr<Thread>> threads;
  Thread* running = nullptr;
  std::unique_ptr<Thread> leaving;  ///< Has exited, but may still be on its stack.
  Peripheral* peripheral = nullptr;
  Timers timers;
};

/// Null until the library has started. Never destroyed.
inline constinit Process* this_process = nullptr;
/// Linux reads it at each system call. One serves all threads, since only one of them runs.
inline constinit volatile char dispatch_selector = SYSCALL_DISPATCH_FILTER_ALLOW;

inline Exchange& exchange() { return *this_process->exchange; }
inline ProcessEntry& own_entry() { return *this_process->entry; }
inline Thread& running() { return *this_process->running; }
inline bool is_in_kernel() { return dispatch_selector == SYSCALL_DISPATCH_FILTER_ALLOW; }
/// As the running thread sees it.
inline Picoseconds now() { return own_entry().now + running().ahead; }

/// `context` is that of a signal handler which has all signals blocked, or null for a plain call.
void enter_kernel(const ucontext_t* context);
/// The program's signal handlers may run here, and need not return.
void leave_kernel(ucontext_t* context);

template <typename Work>
void in_kernel(Work work) {
  if (is_in_kernel()) return work();
  const int saved = errno;
  enter_kernel(nullptr);
  work();
  leave_kernel(nullptr);
  errno = saved;
}

/// Hands the simulator a request, and waits until the process has the turn again.
void ask_simulator(Request request);
/// Ends the run. `cause` follows the program's name.
[[noreturn]] void abandon_run(std::string_view cause);

}  // namespace verbena::hosted::kernel
