#include "nic/verbs/memory/region.hpp"

#include "nic/verbs/domain.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/strict/monitor.hpp"
#include "os/memory_map.hpp"

namespace verbena::nic::verbs {
namespace {

constexpr unsigned kEngineAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                   IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;

engine::RegionSpec spec_of(const Registration& wanted, const RegisteredPages* pages) {
  // An on-demand region may start at null, which the engine takes for a region without bytes.
  const uint64_t skipped = wanted.location == 0 && wanted.length != 0 ? 1 : 0;
  return {ProtectionDomain::of(wanted.domain).number,
          wanted.access & kEngineAccess,
          wanted.address() + skipped,
          wanted.length - skipped,
          wanted.location + skipped,
          pages};
}

/// With --strict, a stale key is reported where it is used.
class StrictPages final : public RegisteredPages {
 public:
  StrictPages(const Region& region, AddressRange bytes) : RegisteredPages(bytes, true), region_(region) {}

 private:
  void handle_refusal(uintptr_t location, uint64_t length, bool by_peer) const override {
    const AddressRange bytes = AddressRange::of(location, length);
    strict::Monitor* monitor = strict::monitor(region_);
    if (monitor != nullptr) monitor->check_refusal(region_, bytes, by_peer);
  }

  const Region& region_;
};

}  // namespace

std::optional<AddressRange> Registration::locate(uint64_t first, uint64_t bytes) const {
  const uint64_t offset = first - address();
  if (offset > length || bytes > length - offset) return std::nullopt;
  return AddressRange::of(location + offset, bytes);
}

Result<> Registration::check_iova() const {
  if ((iova - location) % os::page_bytes() == 0) return {};
  return refuse(EINVAL, "iova {:#x} has another offset in its page than the address, {:#x}", iova, location);
}

Result<> Registration::check() const {
  constexpr unsigned kKnown = kEngineAccess | IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND |
                              IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;
  if (auto valid = check_all({check_iova(), check_bits("access", access, kKnown)}); !valid) return valid;
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
      (access & IBV_ACCESS_LOCAL_WRITE) == 0) {
    return refuse(EINVAL, "access {:#x} lets peers write, which needs IBV_ACCESS_LOCAL_WRITE too", access);
  }
  const AddressRange pages = AddressRange::of(location, length).pages();
  if (length > UINT64_MAX - std::max<uint64_t>(location, address())) {
    return refuse(EINVAL, "{} bytes at {:#x} wrap around the address space", length, location);
  }
  if (is_on_demand()) return {};
  if (const uint64_t count = pages.size() / os::page_bytes(); count == 0 || count > UINT32_MAX) {
    return refuse(EINVAL, "{} bytes at {:#x} touch {} pages; a region has from 1 to {}", length, location,
                  count, UINT32_MAX);
  }
  return os::check_pinnable(pages, (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0);
}

Region::Region(Runtime& its_runtime, ibv_context* its_context)
    : Object(Kind::kRegion, its_runtime, its_context),
      ibv_mr{.context = its_context, .handle = serial},
      registered_at_(strict::monitor() != nullptr ? std::make_unique<os::StackTrace>() : nullptr) {}

Result<std::unique_ptr<Region>> Region::make(Runtime& runtime, const Registration& wanted) {
  auto region = std::make_unique<Region>(runtime, wanted.domain->context);
  region->pages = region->make_pages(wanted);
  return runtime.nic().register_region(spec_of(wanted, region->pages.get())).map([&](engine::Key given) {
    region->key = given;
    region->lkey = region->rkey = raw(given);
    region->adopt(wanted);
    return std::move(region);
  });
}

std::unique_ptr<RegisteredPages> Region::make_pages(const Registration& wanted) const {
  if (wanted.is_on_demand() || runtime.inherited()) return nullptr;
  const AddressRange bytes = AddressRange::of(wanted.location, wanted.length);
  if (strict::monitor() != nullptr) return std::make_unique<StrictPages>(*this, bytes);
  return std::make_unique<RegisteredPages>(bytes, false);
}

void Region::adopt(const Registration& wanted) {
  registration = wanted;
  set_parts({&ProtectionDomain::of(wanted.domain)});
  pd = wanted.domain;
  addr = reinterpret_cast<void*>(wanted.location);
  length = wanted.length;
  if (strict::Monitor* monitor = strict::monitor(*this)) {
    *registered_at_ = os::StackTrace::capture();
    monitor->handle_registered(*this);
  }
}

Result<> Region::change(const Registration& wanted, bool keeps_pages) {
  strict::Monitor* monitor = strict::monitor(*this);
  keeps_pages = keeps_pages && wanted.is_on_demand() == registration.is_on_demand();
  if (monitor != nullptr && !keeps_pages) monitor->check_deregistration(*this);
  auto new_pages = keeps_pages ? nullptr : make_pages(wanted);
  return change_keys(runtime, [&](engine::Nic& nic) {
    return nic.reregister_region(key, spec_of(wanted, (keeps_pages ? pages : new_pages).get())).map([&] {
      if (monitor != nullptr) monitor->handle_deregistered(*this);
      if (!keeps_pages) pages = std::move(new_pages);
      adopt(wanted);
    });
  });
}

Result<> Region::release() {
  strict::Monitor* monitor = strict::monitor(*this);
  if (monitor != nullptr) monitor->check_deregistration(*this);
  return change_keys(runtime, [&](engine::Nic& nic) { return nic.deregister_region(key); }).map([&] {
    if (monitor != nullptr) monitor->handle_deregistered(*this);
  });
}

std::string Region::describe() const {
  return fmt::format("memory region {:#x} ({} bytes at {:#x})", raw(key), registration.length,
                     registration.location);
}

}  // namespace verbena::nic::verbs
