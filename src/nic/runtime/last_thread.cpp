#include "nic/runtime/last_thread.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "nic/runtime/runtime.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::runtime {
namespace {

constexpr Duration kThreadCountInterval = std::chrono::milliseconds(50);

class LastThreadWatch final : public Agent {
 public:
  explicit LastThreadWatch(Runtime& runtime) : runtime_(runtime) { runtime.add_agent(*this); }

  void start() { runtime_.wake_at(*this, runtime_.now() + kThreadCountInterval); }

  /// The main thread still counts, as a zombie.
  void handle_timer(Time /*now*/) override {
    size_t threads = 1;
    for (size_t index = 0; const Runtime* device = Runtime::current(index); ++index)
      threads += device->is_open();
    const std::string status = os::read_file("/proc/self/status").value_or("");
    const bool is_over = status.find("\nState:\tZ") != std::string::npos &&
                         status.find(fmt::format("\nThreads:\t{}\n", threads)) != std::string::npos;
    // libc would have called exit() in the program's last thread. This one holds the lock that exit() needs.
    pthread_t last{};
    if (!is_over || pthread_create(
                        &last, nullptr, [](void*) -> void* { std::exit(0); }, nullptr) != 0)
      start();
  }

 private:
  Runtime& runtime_;
};

constinit std::array<LastThreadWatch*, kMaxDevices> last_thread_watches{};
constinit std::atomic<bool> main_thread_has_left = false;

void note_main_thread_leaves(void* /*value*/) {
  main_thread_has_left = true;
  for (size_t index = 0; Runtime* device = Runtime::current(index); ++index) {
    const std::lock_guard guard(*device);
    last_thread_watches[index]->start();
  }
}

/// A key's destructor runs at pthread_exit, and not at exit(). In a forked child, the thread that forked is
/// main.
[[gnu::constructor]] void mark_main_thread() {
  static pthread_key_t key;
  if (pthread_key_create(&key, note_main_thread_leaves) != 0) return;
  const auto mark = [] {
    main_thread_has_left = false;
    pthread_setspecific(key, &key);
  };
  if (gettid() == getpid()) mark();
  pthread_atfork(nullptr, nullptr, mark);
}

}  // namespace

void watch_for_last_thread(Runtime& runtime) {
  auto* watch = last_thread_watches[runtime.device()] = new LastThreadWatch(runtime);
  if (main_thread_has_left) watch->start();
}

}  // namespace verbena::nic::runtime
