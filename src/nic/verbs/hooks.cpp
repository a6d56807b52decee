// Joins the library to the runtime, which calls it back for events, at fork and at exit.
#include "nic/verbs/adverse_timing.hpp"
#include "nic/verbs/completion_queue.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/device_file.hpp"
#include "nic/verbs/fault_injection.hpp"
#include "nic/verbs/interface_watch.hpp"
#include "nic/verbs/queue_pair.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs {
namespace {

class LibraryHooks final : public runtime::EventHandler, public runtime::Agent {
 public:
  explicit LibraryHooks(Runtime& runtime) : runtime_(runtime) {}

  void handle_completion_event(engine::CompletionQueue& entries) override {
    auto* queue = static_cast<CompletionQueue*>(static_cast<Object*>(entries.owner()));
    queue->reveal_all();
    if (queue->channel != nullptr) raise_event(queue->event_channel()->events, {queue});
  }

  void handle_event(engine::EventType type, void* owner) override {
    auto* source = static_cast<Object*>(owner);
    strict::Monitor* monitor = strict::monitor(*source);
    if (monitor != nullptr && type == engine::EventType::kCompletionQueueError)
      monitor->handle_overrun(*source);
    raise_event(Context::of(source->opened_by).events, {source, static_cast<ibv_event_type>(type)});
  }

  void handle_port_event(bool up) override {
    for_each_context([&](Context& context) {
      if (context.runtime.device() != runtime_.device()) return;
      context.events->push({nullptr, up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR});
    });
  }

  void handle_fork() override {
    for_each_context([](Context& context) { context.events->restart(); });
    for_each_object(Object::Kind::kQueuePair,
                    [](Object& object) { static_cast<QueuePair&>(object).is_watched = true; });
  }

  void handle_exit(Time /*now*/) override {
    if (runtime_.explaining()) report_leaks(runtime_);
  }

 private:
  void raise_event(const std::shared_ptr<EventQueue>& queue, EventQueue::Event event) const {
    AdverseTiming* timing = AdverseTiming::of(runtime_);
    timing != nullptr ? timing->delay(queue, event) : queue->push(event);
  }

  Runtime& runtime_;
};

/// For each device, the runtime that has the hooks. A forked child's are other ones.
constinit std::array<std::atomic<Runtime*>, runtime::kMaxDevices> hooked_runtimes{};

void install_hooks(Runtime& runtime) {
  const std::lock_guard lock(runtime);
  if (hooked_runtimes[runtime.device()].exchange(&runtime) == &runtime) return;
  set_explaining(runtime.explaining());
  watch_interface(runtime);
  start_fault_injection(runtime);
  strict::start(runtime.options());
  AdverseTiming::start(runtime);
  auto* hooks = new LibraryHooks(runtime);  // Like the runtime, never destroyed.
  runtime.set_event_handler(*hooks);
  runtime.add_agent(*hooks);
  start_connection_service();
}

}  // namespace

Result<Runtime::Handle> open_runtime(size_t device) {
  auto runtime = Runtime::open(device);
  if (runtime) install_hooks(**runtime);
  return runtime;
}

}  // namespace verbena::nic::verbs
