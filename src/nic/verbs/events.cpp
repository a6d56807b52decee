// Asynchronous events, as the program gets and acknowledges them.
#include "nic/verbs/completion_queue.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/port.hpp"
#include "nic/verbs/queue_pair.hpp"
#include "nic/verbs/shared_queue.hpp"

namespace verbena::nic::verbs {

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

}  // namespace verbena::nic::verbs
