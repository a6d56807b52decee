#include "nic/verbs/shared_queue.hpp"

#include "nic/verbs/context.hpp"
#include "nic/verbs/domain.hpp"
#include "nic/verbs/limits.hpp"

namespace verbena::nic::verbs {
namespace {

/// All or nothing.
Result<> modify_shared_queue(engine::ReceiveQueue& receives, const ibv_srq_attr& attributes, unsigned mask) {
  const bool resizes = (mask & IBV_SRQ_MAX_WR) != 0;
  const uint32_t capacity = resizes ? attributes.max_wr : receives.capacity();
  const uint32_t limit = (mask & IBV_SRQ_LIMIT) != 0 ? attributes.srq_limit : receives.limit();
  auto valid = check_all({check_bits("srq_attr_mask", mask, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT),
                          check_range("max_wr", capacity, std::max(receives.size(), 1U), kMaxSharedReceives),
                          check_range("srq_limit", limit, 0, capacity)});
  if (!valid) return valid;
  const uint32_t old_limit = receives.limit();
  receives.set_limit(limit);
  auto resized = unless_out_of_memory([&] { return resizes ? receives.resize(capacity) : valid; });
  if (!resized) receives.set_limit(old_limit);
  return resized;
}

/// A basic queue has no use for a completion queue or an XRC domain, and other devices let the mask name
/// them.
ibv_srq* create_extended_queue(ibv_context* context, ibv_srq_init_attr_ex* wanted) {
  const uint32_t mask = wanted->comp_mask;
  const bool is_basic = (mask & IBV_SRQ_INIT_ATTR_TYPE) == 0 || wanted->srq_type == IBV_SRQT_BASIC;
  const bool has_domain =
      (mask & IBV_SRQ_INIT_ATTR_PD) != 0 && wanted->pd != nullptr && wanted->pd->context == context;
  const auto valid = check_all({
      is_basic ? Result<>() : refuse(EOPNOTSUPP, "the device has neither XRC nor tag matching"),
      check_bits("comp_mask", mask, IBV_SRQ_INIT_ATTR_RESERVED - 1),
      has_domain ? Result<>()
                 : refuse(EINVAL, "it needs IBV_SRQ_INIT_ATTR_PD and a pd of the same ibv_context"),
  });
  if (status_of("ibv_create_srq_ex", valid) != 0) return nullptr;
  ibv_srq_init_attr classic{wanted->srq_context, wanted->attr};
  ibv_srq* made = ibv_create_srq(wanted->pd, &classic);
  wanted->attr = classic.attr;
  return made;
}

}  // namespace

void install_shared_queue_calls(verbs_context& calls) { calls.create_srq_ex = create_extended_queue; }

SharedQueue::SharedQueue(Runtime& its_runtime, ibv_pd* domain, const ibv_srq_init_attr& attributes)
    : Object(Kind::kSharedQueue, its_runtime, domain->context, {&ProtectionDomain::of(domain)}),
      ibv_srq{opened_by, attributes.srq_context, domain, serial},
      receives(ProtectionDomain::of(domain).number, attributes.attr.max_wr, attributes.attr.max_sge,
               static_cast<Object*>(this)) {}

Result<> SharedQueue::release() {
  Context::of(context).events->discard(*this);
  return {};
}

std::string SharedQueue::describe() const {
  return fmt::format("shared receive queue {} ({} receives posted)", serial, receives.size());
}

VERBENA_BEGIN_VERBS

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* srq_init_attr) {
  ibv_srq_attr& sizes = srq_init_attr->attr;
  return create_object<SharedQueue>(__func__, pd->context, [&](Runtime& runtime) {
    return check_all({check_range("max_wr", sizes.max_wr, 1, kMaxSharedReceives),
                      check_range("max_sge", sizes.max_sge, 0, engine::kMaxSegments)})
        .map([&] {
          sizes.max_sge = std::max(sizes.max_sge, 1U);
          return std::make_unique<SharedQueue>(runtime, pd, *srq_init_attr);
        });
  });
}

int ibv_modify_srq(ibv_srq* srq, ibv_srq_attr* srq_attr, int srq_attr_mask) {
  SharedQueue& queue = *SharedQueue::of(srq);
  const std::lock_guard lock(queue.runtime);
  queue.runtime.drive();
  return status_of(__func__, modify_shared_queue(queue.receives, *srq_attr, srq_attr_mask));
}

int ibv_query_srq(ibv_srq* srq, ibv_srq_attr* srq_attr) {
  SharedQueue& queue = *SharedQueue::of(srq);
  const std::lock_guard lock(queue.runtime);
  *srq_attr = {queue.receives.capacity(), queue.receives.max_segments(), queue.receives.limit()};
  return 0;
}

int ibv_destroy_srq(ibv_srq* srq) { return destroy_object(__func__, *SharedQueue::of(srq)); }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
