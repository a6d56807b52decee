// How a runtime starts, and what becomes of it at fork and at exit.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "nic/runtime/description.hpp"
#include "nic/runtime/progress.hpp"
#include "nic/runtime/runtime.hpp"
#include "os/spin.hpp"

namespace verbena::nic::runtime {
namespace {

constinit std::atomic<Runtime*> current_runtime = nullptr;
constinit Lock start_lock;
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
  static Result<Runtime*> start() {
    auto options = options_from_environment();
    if (!options) return failure_of(options);
    put_process_id(*options);
    auto driver = Driver::open(*options);
    if (!driver) return failure_of(driver);
    os::install_memory_guard();

    std::unique_ptr<Runtime> runtime(new Runtime);
    auto progress = std::make_unique<Progress>(**driver, runtime->lock_);
    if (auto started = progress->start_thread(); !started) return failure_of(started);
    runtime->nic_ = &(*driver)->nic();
    runtime->driver_ = driver->release();
    runtime->progress_ = progress.release();
    return runtime.release();
  }

  static void before_fork() {
    start_lock.lock();
    if (Runtime* runtime = current_runtime) runtime->lock_.try_lock_until(kNever);
  }

  static void after_fork_in_parent() {
    if (Runtime* runtime = current_runtime) runtime->unlock();
    start_lock.unlock();
  }

  static void after_fork_in_child() {
    if (Runtime* runtime = current_runtime.exchange(nullptr)) {
      runtime->progress_->handle_fork();
      runtime->driver_->handle_fork();
      runtime->unlock();
    }
    start_lock.unlock();
  }

  /// exit() may have been called from a signal handler that interrupted the lock's holder.
  static bool lock_for_exit(Runtime& runtime) {
    constexpr Duration kPatience = std::chrono::milliseconds(500);
    return runtime.lock_.try_lock_until(os::now() + kPatience);
  }

  static void finish(Runtime& runtime) {
    exiting_thread = pthread_self();
    std::atexit(hold_later_exit);
    const bool locked = lock_for_exit(runtime);
    link::Port& port = *runtime.driver_->port();
    if (locked) runtime.progress_->linger();
    port.flush_capture();
    if (const std::string& path = runtime.options().counters_path; !path.empty()) {
      const auto written = os::write_file(path, describe_counters(port, runtime.nic()));
      if (!written) Runtime::report(written.error().message);
    }
    if (locked) runtime.unlock();
  }
};

namespace {

/// Runs after the program's own destructors and atexit functions, which may still use the device.
[[gnu::destructor]] void finish_runtime() {
  if (Runtime* runtime = current_runtime) Lifetime::finish(*runtime);
}

}  // namespace

Runtime* Runtime::current() { return current_runtime; }

Result<Runtime*> Runtime::get() {
  if (Runtime* runtime = current_runtime) return runtime;
  static std::once_flag handlers;
  std::call_once(handlers, pthread_atfork, Lifetime::before_fork, Lifetime::after_fork_in_parent,
                 Lifetime::after_fork_in_child);
  const std::lock_guard guard(start_lock);
  if (Runtime* runtime = current_runtime) return runtime;
  auto runtime = Lifetime::start();
  static bool reported = false;
  if (runtime) {
    current_runtime = *runtime;
  } else {
    if (!std::exchange(reported, true)) report(runtime.error().message);
    if (runtime.error().code == 0) runtime.error().code = ENODEV;
  }
  return runtime;
}

}  // namespace verbena::nic::runtime
