// The verbs for memory regions and windows.
#include "nic/verbs/context.hpp"
#include "nic/verbs/domain.hpp"
#include "nic/verbs/fault_injection.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/memory/region.hpp"
#include "nic/verbs/strict/monitor.hpp"
#include "os/memory_map.hpp"

namespace verbena::nic::verbs {
namespace {

struct Window final : Object, ibv_mw {
  Window(Runtime& its_runtime, ibv_pd* domain, ibv_mw_type its_type, engine::Key its_key)
      : Object(Kind::kWindow, its_runtime, domain->context, {&ProtectionDomain::of(domain)}),
        ibv_mw{opened_by, domain, raw(its_key), serial, its_type},
        key(its_key) {}

  Result<> release() override {
    return change_keys(runtime, [&](engine::Nic& nic) { return nic.deallocate_window(key); });
  }
  std::string describe() const override {
    return fmt::format("memory window {:#x} (type {})", rkey, static_cast<int>(type));
  }

  const engine::Key key;
};

ibv_mr* register_memory(std::string_view call, const Registration& wanted) {
  const Result<> valid = wanted.check();
  return create_object<Region>(call, wanted.domain->context, [&](Runtime& runtime) {
    if (strict::Monitor* monitor = strict::monitor()) monitor->check_registration(wanted);
    return inject_into_registration().and_then([&] { return Result<>(valid); }).and_then([&] {
      return Region::make(runtime, wanted);
    });
  });
}

Result<> reregister(Region& region, const Registration& wanted, bool keeps_pages) {
  if (wanted.domain->context != region.context) return refuse(EINVAL, "pd belongs to another ibv_context");
  if (auto valid = wanted.check(); !valid) return valid;
  const std::lock_guard lock(region.runtime);
  return unless_out_of_memory([&] { return region.change(wanted, keeps_pages); });
}

std::optional<Registration> find_registration(Runtime& runtime, uint32_t lkey) {
  std::optional<Registration> found;
  const std::lock_guard lock(runtime);
  for_each_object(Object::Kind::kRegion, [&](Object& object) {
    const auto& region = static_cast<const Region&>(object);
    if (&region.runtime == &runtime && raw(region.key) == lkey) found = region.registration;
  });
  return found;
}

Result<> prefetch(Runtime& runtime, ibv_pd* domain, ibv_advise_mr_advice advice, const ibv_sge& part) {
  const auto region = find_registration(runtime, part.lkey);
  if (!region) return refuse(EFAULT, "no region has lkey {:#x}", part.lkey);
  if (ProtectionDomain::of(region->domain).number != ProtectionDomain::of(domain).number) {
    return refuse(EPERM, "region {:#x} is in another protection domain", part.lkey);
  }
  if (!region->is_on_demand()) {
    return refuse(EINVAL, "region {:#x} lacks IBV_ACCESS_ON_DEMAND", part.lkey);
  }
  const bool writes = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
  if (writes && (region->access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return refuse(EPERM, "region {:#x} lacks IBV_ACCESS_LOCAL_WRITE", part.lkey);
  }
  const auto bytes = region->locate(part.addr, part.length);
  if (!bytes) {
    return refuse(EFAULT, "{} bytes at {:#x} are not all in region {:#x}", part.length, part.addr, part.lkey);
  }
  if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT || os::populate(bytes->pages(), writes)) return {};
  return refuse(EFAULT, "not all of the {} bytes at {:#x} are mapped for this access", part.length,
                part.addr);
}

int advise_region(ibv_pd* domain, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge* parts,
                  uint32_t count) {
  const auto prefetch_all = [&](Runtime* runtime) -> Result<> {
    if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) {
      return refuse(EOPNOTSUPP, "advice {} is unknown", static_cast<int>(advice));
    }
    Result<> done = check_bits("flags", flags, IBV_ADVISE_MR_FLAG_FLUSH);
    for (uint32_t index = 0; done && index < count; ++index)
      done = prefetch(*runtime, domain, advice, parts[index]);
    return done;
  };
  return status_of("ibv_advise_mr", attach_runtime(domain->context).and_then(prefetch_all));
}

ibv_mw* allocate_window(ibv_pd* domain, ibv_mw_type type) {
  return create_object<Window>("ibv_alloc_mw", domain->context, [&](Runtime& runtime) {
    const auto allocate = [&] {
      return runtime.nic().allocate_window(ProtectionDomain::of(domain).number,
                                           static_cast<engine::WindowType>(type));
    };
    return check_range("type", type, IBV_MW_TYPE_1, IBV_MW_TYPE_2)
        .and_then(allocate)
        .map([&](engine::Key key) { return std::make_unique<Window>(runtime, domain, type, key); });
  });
}

}  // namespace

void install_memory_calls(verbs_context& calls) {
  calls.advise_mr = advise_region;
  calls.context.ops.alloc_mw = allocate_window;
  calls.context.ops.dealloc_mw = [](ibv_mw* mw) {
    return destroy_object("ibv_dealloc_mw", *static_cast<Window*>(mw));
  };
}

VERBENA_BEGIN_VERBS

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  return register_memory("ibv_reg_mr", {pd, reinterpret_cast<uintptr_t>(addr), length, iova, access});
}

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, size_t length, uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uintptr_t>(addr), access);
}

/// A failure leaves the region as it was, which is what IBV_REREG_MR_ERR_INPUT says.
int ibv_rereg_mr(ibv_mr* mr, int flags, ibv_pd* pd, void* addr, size_t length, int access) {
  auto& region = *static_cast<Region*>(mr);
  const auto change = [&]() -> Result<> {
    Registration wanted = region.registration;
    if ((flags & IBV_REREG_MR_CHANGE_TRANSLATION) != 0) {
      if (addr == nullptr || length == 0)
        return refuse(EINVAL, "a new translation needs an address and a length");
      wanted.iova = wanted.location = reinterpret_cast<uintptr_t>(addr);
      wanted.length = length;
    }
    if ((flags & IBV_REREG_MR_CHANGE_PD) != 0) wanted.domain = pd;
    if (wanted.domain == nullptr) return refuse(EINVAL, "IBV_REREG_MR_CHANGE_PD needs a pd");
    if ((flags & IBV_REREG_MR_CHANGE_ACCESS) != 0) {
      wanted.access = access;
    } else if (access != 0) {
      return refuse(EINVAL, "access is {:#x}, but flags lacks IBV_REREG_MR_CHANGE_ACCESS", access);
    }
    return reregister(region, wanted, (flags & IBV_REREG_MR_CHANGE_TRANSLATION) == 0);
  };
  const auto changed = check_bits("flags", flags, IBV_REREG_MR_FLAGS_SUPPORTED).and_then(change);
  return status_of(__func__, changed) == 0 ? 0 : IBV_REREG_MR_ERR_INPUT;
}

int ibv_dereg_mr(ibv_mr* mr) { return destroy_object(__func__, *static_cast<Region*>(mr)); }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
