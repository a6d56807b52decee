// Making completion queues and channels, and waiting on them.
#include "nic/verbs/completion_queue.hpp"

#include <bit>

#include "nic/verbs/adverse_timing.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/domain.hpp"
#include "nic/verbs/limits.hpp"

namespace verbena::nic::verbs {
namespace {

/// Rounded up as hardware does it, which programs come to rely on.
int granted_entries(uint32_t wanted) { return static_cast<int>(std::bit_ceil(wanted + 1) - 1); }

uint32_t creation_flags(const ibv_cq_init_attr_ex& attributes) {
  return (attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? attributes.flags : 0;
}

ProtectionDomain* parent_domain_of(const ibv_cq_init_attr_ex& attributes) {
  const bool given = (attributes.comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0;
  return given ? static_cast<ProtectionDomain*>(attributes.parent_domain) : nullptr;
}

Result<> check_completion_queue(const Runtime& runtime, ibv_context* context,
                                const ibv_cq_init_attr_ex& attributes) {
  constexpr uint64_t kFields = uint64_t{IBV_WC_STANDARD_FLAGS} | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
                               IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
  return check_all({
      check_range("cqe", static_cast<int>(attributes.cqe), 1, kMaxCompletions),
      check_range("comp_vector", static_cast<int>(attributes.comp_vector), 0, kCompletionVectors - 1),
      check_part("the channel", static_cast<Channel*>(attributes.channel), runtime, context),
      check_bits("comp_mask", attributes.comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD),
      check_bits("wc_flags", attributes.wc_flags, kFields, EOPNOTSUPP),
      check_bits("flags", creation_flags(attributes),
                 IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN, EOPNOTSUPP),
  });
}

ibv_cq_ex* create_completion_queue(std::string_view call, ibv_context* context,
                                   const ibv_cq_init_attr_ex& attributes) {
  return create_object<CompletionQueue>(call, context, [&](Runtime& runtime) {
    return check_completion_queue(runtime, context, attributes).map([&] {
      return std::make_unique<CompletionQueue>(runtime, context, attributes);
    });
  });
}

Result<> resize_completion_queue(CompletionQueue& queue, int wanted) {
  const std::lock_guard lock(queue.runtime);
  queue.runtime.drive();
  if (static_cast<size_t>(wanted) < queue.entries.size()) {
    return refuse(EINVAL, "cqe is {}, but the queue holds {} completions", wanted, queue.entries.size());
  }
  queue.cqe = granted_entries(wanted);
  if (!queue.ignores_overrun) queue.entries.resize(queue.cqe);
  return {};
}

int request_notification(ibv_cq* cq, int solicited_only) {
  CompletionQueue& queue = *CompletionQueue::of(cq);
  const std::lock_guard lock(queue.runtime);
  queue.entries.arm(solicited_only != 0);
  queue.reveal_all();
  if (AdverseTiming* timing = AdverseTiming::of(queue.runtime)) timing->note_waiting(queue.runtime.now());
  // Without a channel nobody can sleep on it.
  if (queue.channel != nullptr) queue.runtime.note_arming();
  return 0;
}

}  // namespace

Channel::Channel(Runtime& its_runtime, ibv_context* its_context, std::shared_ptr<EventQueue> its_events)
    : Object(Kind::kChannel, its_runtime, its_context),
      ibv_comp_channel{its_context, its_events->descriptor(), 0},
      events(std::move(its_events)) {}

std::string Channel::describe() const { return fmt::format("completion channel (descriptor {})", fd); }

CompletionQueue::CompletionQueue(Runtime& its_runtime, ibv_context* its_context,
                                 const ibv_cq_init_attr_ex& attributes)
    : Object(Kind::kCompletionQueue, its_runtime, its_context,
             {static_cast<Channel*>(attributes.channel), parent_domain_of(attributes)}),
      ibv_cq_ex{its_context, attributes.channel, attributes.cq_context, serial,
                granted_entries(attributes.cqe)},
      ignores_overrun((creation_flags(attributes) & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN) != 0),
      is_watched(its_runtime.options().strict || its_runtime.options().adverse_timing),
      entries(ignores_overrun ? kMaxCompletions : cqe, static_cast<Object*>(this)) {
  install_extended_poll_calls(*this);
  if (channel != nullptr) ++channel->refcnt;
}

Result<> CompletionQueue::release() {
  Context::of(context).events->discard(*this);
  if (channel != nullptr) {
    event_channel()->events->discard(*this);
    --channel->refcnt;
  }
  return {};
}

std::string CompletionQueue::describe() const {
  return fmt::format("completion queue {} ({} entries, {} not polled)", serial, cqe, entries.size());
}

void install_completion_calls(verbs_context& calls) {
  calls.context.num_comp_vectors = kCompletionVectors;
  calls.context.ops.req_notify_cq = request_notification;
  calls.create_cq_ex = [](ibv_context* context, ibv_cq_init_attr_ex* attributes) {
    return create_completion_queue("ibv_create_cq_ex", context, *attributes);
  };
}

VERBENA_BEGIN_VERBS

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  const ibv_cq_init_attr_ex attributes{static_cast<uint32_t>(cqe), cq_context, channel,
                                       static_cast<uint32_t>(comp_vector)};
  return ibv_cq_ex_to_cq(create_completion_queue(__func__, context, attributes));
}

int ibv_resize_cq(ibv_cq* cq, int cqe) {
  const auto resize = [&] { return resize_completion_queue(*CompletionQueue::of(cq), cqe); };
  return status_of(__func__, check_range("cqe", cqe, 1, kMaxCompletions).and_then(resize));
}

int ibv_destroy_cq(ibv_cq* cq) { return destroy_object(__func__, *CompletionQueue::of(cq)); }

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return create_object<Channel>(__func__, context, [&](Runtime& runtime) {
    return EventQueue::open().map([&](std::shared_ptr<EventQueue> events) {
      return std::make_unique<Channel>(runtime, context, std::move(events));
    });
  });
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return destroy_object(__func__, *static_cast<Channel*>(channel));
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  const std::shared_ptr<EventQueue> events = static_cast<Channel*>(channel)->events;
  Runtime& runtime = static_cast<Channel*>(channel)->runtime;
  if (runtime.inherited()) {
    report(__func__, refuse(EINVAL, "the channel was made before fork, by the parent process"));
    return -1;
  }
  if (events->count() == 0) {
    const bool may_block = events->blocks();
    const std::lock_guard lock(runtime);
    if (AdverseTiming* timing = AdverseTiming::of(runtime)) timing->note_waiting(runtime.now());
    runtime.await_event(events->count(), may_block);
  }
  const auto event = events->pop();
  if (!event) return -1;
  *cq = static_cast<CompletionQueue*>(event->source)->verbs();
  *cq_context = (*cq)->cq_context;
  return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
  CompletionQueue::of(cq)->unacknowledged_events -= static_cast<int>(nevents);
}

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
