// How a device opens and closes, and what becomes of it at fork and at exit.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "nic/runtime/last_thread.hpp"
#include "nic/runtime/progress.hpp"
#include "nic/runtime/runtime.hpp"
#include "os/clock.hpp"
#include "os/sanitizers.hpp"
#include "os/uncancellable.hpp"

namespace verbena::nic::runtime {
namespace {

/// Made when a process first opens a device, and never destroyed. A forked child makes its own.
struct Process {
  const pid_t id = getpid();
  BiasedLock lock;
  std::vector<Runtime*> runtimes;
  Process* ancestor = nullptr;
};

/// The process may be leaving from a signal handler that interrupted the holder.
constexpr Duration kPatienceForLock = std::chrono::milliseconds(500);

constinit std::atomic<Process*> this_process = nullptr;
/// What a forked child has inherited, so that its leak checker does not blame the program for it.
constinit Process* ancestors = nullptr;
/// Held while a device opens or closes, and taken before the process's lock.
constinit Lock opening_lock;
pthread_t exiting_thread;

/// Without the linger, the process would be gone before its other threads notice that their objects are. One
/// that calls exit() on noticing, as rping's does, must not cut the linger short or change the status.
void hold_later_exit() {
  if (pthread_equal(pthread_self(), exiting_thread) != 0) return;
  std::atexit(hold_later_exit);
  for (;;) pause();
}

}  // namespace

struct Lifetime {
  static Result<Runtime*> find_or_make(size_t device) {
    if (this_process == nullptr) {
      const auto options = options_from_environment();
      if (!options) return failure_of(options);
      auto* process = new Process;
      for (const Options& own : options_by_device(*options)) {
        process->runtimes.push_back(new Runtime(process->lock, process->runtimes.size(), *new Driver(own)));
        watch_for_last_thread(*process->runtimes.back());
      }
      this_process = process;
    }
    if (Runtime* runtime = Runtime::current(device)) return runtime;
    return refuse(ENODEV, "the process has no device number {}", device);
  }

  static Result<> start(Runtime& runtime) {
    os::install_memory_guard();
    const std::lock_guard guard(runtime);
    if (auto opened = runtime.driver_->open(); !opened) return opened;
    delete std::exchange(runtime.progress_, new Progress(*runtime.driver_, runtime.lock_));
    auto started = runtime.progress_->thread().start();
    if (!started) runtime.driver_->close();
    return started;
  }

  static Result<Runtime::Handle> open(size_t device) {
    const auto runtime = find_or_make(device);
    if (!runtime) return failure_of(runtime);
    if ((*runtime)->handles_ == 0) {
      if (const auto started = start(**runtime); !started) return failure_of(started);
    }
    ++(*runtime)->handles_;
    return Runtime::Handle(*runtime);
  }

  static void close(Runtime& runtime) {
    if (runtime.inherited()) return;
    const os::Uncancellable uncancellable;
    const std::lock_guard opening(opening_lock);
    if (--runtime.handles_ != 0) return;
    const int saved = errno;
    const std::lock_guard guard(runtime);
    runtime.progress_->linger();
    runtime.progress_->thread().stop();
    runtime.driver_->close();
    errno = saved;
  }

  static void before_fork() {
    opening_lock.lock();
    if (Process* process = this_process) process->lock.try_lock_until(kNever);
  }

  static void after_fork_in_parent() {
    if (Process* process = this_process) process->lock.unlock();
    opening_lock.unlock();
  }

  static void after_fork_in_child() {
    if (Process* process = this_process.exchange(nullptr)) {
      process->ancestor = std::exchange(ancestors, process);
      for (Runtime* runtime : process->runtimes) {
        runtime->inherited_ = true;
        if (runtime->handles_ == 0) continue;
        runtime->progress_->thread().handle_fork();
        runtime->driver_->handle_fork();
      }
      process->lock.unlock();
    }
    opening_lock.unlock();
  }

  /// exit() may have been called from a signal handler that interrupted the holder of either lock.
  static void finish(Process& process) {
    constexpr Duration kPatienceForClose = std::chrono::seconds(3);
    const os::Uncancellable uncancellable;
    exiting_thread = pthread_self();
    std::atexit(hold_later_exit);
    if (!opening_lock.try_lock_until(os::now() + kPatienceForClose)) return;
    const bool locked = process.lock.try_lock_until(os::now() + kPatienceForLock);
    for (Runtime* runtime : process.runtimes) {
      if (runtime->handles_ == 0) continue;
      if (locked) runtime->progress_->linger();
      runtime->driver_->write_files();
      // It takes what a running thread holds for a leak.
      if (locked && os::has_valgrind()) runtime->progress_->thread().stop();
    }
    if (locked) process.lock.unlock();
    opening_lock.unlock();
  }
};

namespace {

/// Runs after the program's own destructors and atexit functions, which may still use the device.
[[gnu::destructor]] void finish_process() {
  if (Process* process = this_process) Lifetime::finish(*process);
}

}  // namespace

std::vector<Device> Runtime::devices() {
  std::vector<Device> devices;
  const auto add = [&](const Options& options) {
    devices.push_back({options.device_name, options.link.address});
  };
  if (const Process* process = this_process) {
    for (const Runtime* runtime : process->runtimes) add(runtime->options());
  } else {
    for (const Options& own : options_by_device(options_from_environment().value_or(Options()))) add(own);
  }
  return devices;
}

Runtime* Runtime::current(size_t device) {
  const Process* process = this_process;
  return process != nullptr && device < process->runtimes.size() ? process->runtimes[device] : nullptr;
}

Result<Runtime::Handle> Runtime::open(size_t device) {
  static std::once_flag handlers;
  std::call_once(handlers, pthread_atfork, Lifetime::before_fork, Lifetime::after_fork_in_parent,
                 Lifetime::after_fork_in_child);
  const os::Uncancellable uncancellable;
  const std::lock_guard opening(opening_lock);
  auto handle = Lifetime::open(device);
  if (handle) return handle;
  static bool reported = false;
  if (!std::exchange(reported, true)) report(handle.error().message);
  if (handle.error().code == 0) handle.error().code = ENODEV;
  return handle;
}

void Runtime::flush_before_leaving() {
  Process* process = this_process;
  if (process == nullptr || process->id != getpid()) return;
  if (!process->lock.try_lock_until(os::now() + kPatienceForLock)) return;
  for (Runtime* runtime : process->runtimes) {
    if (runtime->is_open()) runtime->driver_->transmit(runtime->now());
  }
  process->lock.unlock();
}

void Runtime::Closer::operator()(Runtime* runtime) const { Lifetime::close(*runtime); }

}  // namespace verbena::nic::runtime
