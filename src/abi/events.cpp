// Joins the library to the runtime, and carries the engine's events to the program.
#include "abi/events.hpp"

#include "abi/completion_queue.hpp"
#include "abi/context.hpp"
#include "abi/cues.hpp"
#include "abi/device_file.hpp"
#include "abi/port.hpp"
#include "abi/queue_pair.hpp"
#include "abi/shared_queue.hpp"

namespace verbena::abi {
namespace {

void for_each_context(const std::function<void(Context&)>& visit) {
  for_each_object(Object::Kind::kContext, [&](Object& object) { visit(static_cast<Context&>(object)); });
}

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

void raise_port_event(ibv_event_type type) {
  for_each_context([&](Context& context) { context.events->push({nullptr, type}); });
}

VERBENA_BEGIN_VERBS

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  const std::shared_ptr<EventQueue> events = Context::of(context).events;
  const auto next = events->pop();
  if (!next) return -1;
  *event = {.event_type = next->type};
  Object* source = next->source;
  if (source == nullptr) {
    event->element.port_num = kPortNumber;
  } else if (source->kind == Object::Kind::kQueuePair) {
    event->element.qp = &static_cast<QueuePair*>(source)->qp_base;
  } else if (source->kind == Object::Kind::kSharedQueue) {
    event->element.srq = static_cast<SharedQueue*>(source);
  } else {
    event->element.cq = static_cast<CompletionQueue*>(source)->verbs();
  }
  return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
  switch (event->event_type) {
    case IBV_EVENT_CQ_ERR: --CompletionQueue::of(event->element.cq)->unacknowledged_events; break;
    case IBV_EVENT_SRQ_LIMIT_REACHED: --SharedQueue::of(event->element.srq)->unacknowledged_events; break;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_QP_LAST_WQE_REACHED: --QueuePair::of(event->element.qp).unacknowledged_events; break;
    default: break;
  }
}

VERBENA_END_VERBS

}  // namespace verbena::abi
