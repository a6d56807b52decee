// Protection, parent and thread domains.
#include "nic/verbs/domain.hpp"

#include "nic/verbs/context.hpp"
#include "nic/verbs/limits.hpp"

namespace verbena::nic::verbs {
namespace {

/// A promise that one thread at a time uses some objects. The one lock of the NIC has no use for it.
struct ThreadDomain final : Object, ibv_td {
  ThreadDomain(Runtime& its_runtime, ibv_context* its_context)
      : Object(Kind::kThreadDomain, its_runtime, its_context), ibv_td{its_context} {}

  std::string describe() const override { return fmt::format("thread domain {}", serial); }
};

ibv_td* allocate_thread_domain(ibv_context* context, ibv_td_init_attr* attributes) {
  return create_object<ThreadDomain>("ibv_alloc_td", context, [&](Runtime& runtime) {
    return check_bits("comp_mask", attributes->comp_mask, 0).map([&] {
      return std::make_unique<ThreadDomain>(runtime, context);
    });
  });
}

Result<> check_parent_domain(const ibv_context* context, const ibv_parent_domain_init_attr& attributes) {
  if (attributes.pd == nullptr || ProtectionDomain::of(attributes.pd).is_parent) {
    return refuse(EINVAL, "pd must be a protection domain from ibv_alloc_pd");
  }
  if (attributes.pd->context != context || (attributes.td != nullptr && attributes.td->context != context)) {
    return refuse(EINVAL, "pd or td belongs to another ibv_context");
  }
  return check_bits("comp_mask", attributes.comp_mask,
                    IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT);
}

/// The allocators are for buffers that a device reads by DMA. There are none, so they are never called.
ibv_pd* allocate_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* attributes) {
  return create_object<ProtectionDomain>("ibv_alloc_parent_domain", context, [&](Runtime& runtime) {
    return check_parent_domain(context, *attributes).map([&] {
      return std::make_unique<ProtectionDomain>(runtime, context, &ProtectionDomain::of(attributes->pd),
                                                static_cast<ThreadDomain*>(attributes->td));
    });
  });
}

}  // namespace

ProtectionDomain::ProtectionDomain(Runtime& its_runtime, ibv_context* its_context, ProtectionDomain* base,
                                   Object* thread_domain)
    : Object(Kind::kDomain, its_runtime, its_context, {base, thread_domain}),
      ibv_pd{its_context, serial},
      number(base != nullptr ? base->number : engine::Domain{serial}),
      is_parent(base != nullptr) {}

std::string ProtectionDomain::describe() const {
  return fmt::format("{} domain {}", is_parent ? "parent" : "protection", serial);
}

void install_domain_calls(verbs_context& calls) {
  calls.alloc_parent_domain = allocate_parent_domain;
  calls.alloc_td = allocate_thread_domain;
  calls.dealloc_td = [](ibv_td* td) {
    return destroy_object("ibv_dealloc_td", *static_cast<ThreadDomain*>(td));
  };
}

VERBENA_BEGIN_VERBS

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  return create_object<ProtectionDomain>(__func__, context, [&](Runtime& runtime) {
    return std::make_unique<ProtectionDomain>(runtime, context);
  });
}

int ibv_dealloc_pd(ibv_pd* pd) { return destroy_object(__func__, ProtectionDomain::of(pd)); }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
