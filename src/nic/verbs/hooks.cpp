// Joins the library to the runtime, which calls it back for events, at fork and at exit.
#include "nic/verbs/completion_queue.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/cues.hpp"
#include "nic/verbs/device_file.hpp"
#include "nic/verbs/port_state.hpp"
#include "nic/verbs/queue_pair.hpp"

namespace verbena::nic::verbs {
namespace {

class LibraryHooks final : public runtime::EventHandler, public runtime::Agent {
 public:
  explicit LibraryHooks(Runtime& runtime) : runtime_(runtime) {}

  void handle_completion_event(engine::CompletionQueue& entries) override {
    auto* queue = static_cast<CompletionQueue*>(static_cast<Object*>(entries.owner()));
    if (queue->channel != nullptr) queue->event_channel()->events->push({queue});
  }

  void handle_event(engine::EventType type, void* owner) override {
    auto* source = static_cast<Object*>(owner);
    Context::of(source->opened_by).events->push({source, static_cast<ibv_event_type>(type)});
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
  Runtime& runtime_;
};

constinit std::atomic<Runtime*> attached_runtime = nullptr;

Runtime* install_hooks(Runtime* runtime) {
  if (attached_runtime == runtime) return runtime;
  const std::lock_guard lock(*runtime);
  if (attached_runtime == runtime) return runtime;
  set_explaining(runtime->explaining());
  watch_port(*runtime);
  start_cues(*runtime);
  auto* hooks = new LibraryHooks(*runtime);  // Like the runtime, never destroyed.
  runtime->set_event_handler(*hooks);
  runtime->add_agent(*hooks);
  start_connection_service(*runtime);
  attached_runtime = runtime;
  return runtime;
}

}  // namespace

Result<Runtime*> attach_runtime() { return Runtime::get().map(install_hooks); }

}  // namespace verbena::nic::verbs
