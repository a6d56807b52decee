#include "nic/rdma_cm/port_table.hpp"

#include <cerrno>

namespace verbena::nic::rdma_cm {
namespace {

// Linux's default ip_local_port_range.
constexpr uint16_t kFirstEphemeralPort = 32768;
constexpr uint16_t kEphemeralPorts = 28232;

bool covers(const Identifier& id, const wire::Address& address) {
  if (!id.source.is_wildcard()) return id.source.address == address;
  return id.source.address.is_ipv4() ? address.is_ipv4() : !address.is_ipv4() || !id.options.one_family;
}

}  // namespace

Result<> PortTable::bind(Identifier& id, bool may_listen) {
  if (id.source.port != 0) return bind_port(id, true);
  const uint64_t start = random_.below(kEphemeralPorts);
  for (uint64_t step = 0; step < kEphemeralPorts; ++step) {
    id.source.port = kFirstEphemeralPort + (start + step) % kEphemeralPorts;
    if (holders_.contains(id.service_id())) continue;
    auto bound = bind_port(id, may_listen);
    if (bound || bound.error().code != EADDRINUSE) return bound;
  }
  return refuse(EADDRNOTAVAIL, "all {} ephemeral ports are in use", kEphemeralPorts);
}

Result<> PortTable::bind_port(Identifier& id, bool needs_claim) {
  auto taken = check_free(id, id.options.reuse_address);
  if (taken && needs_claim) taken = claim(id);
  if (!taken) return taken;
  holders_.emplace(id.service_id(), &id);
  id.holds_port = true;
  return {};
}

Result<> PortTable::reserve_for_listening(Identifier& id) {
  return check_free(id, false).and_then([&] { return claim(id); });
}

Result<> PortTable::check_free(const Identifier& id, bool may_share) const {
  for (auto [holder, end] = holders_.equal_range(id.service_id()); holder != end; ++holder) {
    const Identifier& other = *holder->second;
    if (&other == &id || (may_share && other.options.reuse_address && other.stage != Stage::kListening))
      continue;
    if (covers(other, id.source.address) || covers(id, other.source.address)) {
      return refuse(EADDRINUSE, "another id of this process has port {}", id.source.port);
    }
  }
  return {};
}

Result<> PortTable::claim(Identifier& id) {
  for (runtime::Runtime* device : devices_) {
    if (id.claims[device->device()] || (id.device != nullptr && id.device != device)) continue;
    const std::pair name(device->device(), id.service_id());
    if (auto claimed = claims_.contains(name) ? Result<>() : device->claim_service(id.service_id());
        !claimed) {
      release_claims(id);
      return claimed;
    }
    ++claims_[name];
    id.claims[device->device()] = true;
  }
  return {};
}

void PortTable::release_claims(Identifier& id) {
  for (runtime::Runtime* device : devices_) {
    const std::pair name(device->device(), id.service_id());
    if (!id.claims[device->device()] || --claims_[name] != 0) continue;
    claims_.erase(name);
    device->release_service(id.service_id());
  }
  id.claims.reset();
}

void PortTable::release(Identifier& id) {
  release_claims(id);
  if (!std::exchange(id.holds_port, false)) return;
  auto holder = holders_.lower_bound(id.service_id());
  while (holder->second != &id) ++holder;
  holders_.erase(holder);
}

Identifier* PortTable::find_listener(uint64_t service_id, const wire::Address& destination) const {
  for (auto [holder, end] = holders_.equal_range(service_id); holder != end; ++holder) {
    if (holder->second->stage == Stage::kListening && covers(*holder->second, destination))
      return holder->second;
  }
  return nullptr;
}

std::vector<const Identifier*> PortTable::listeners() const {
  std::vector<const Identifier*> found;
  for (const auto& [service, id] : holders_) {
    if (id->stage == Stage::kListening) found.push_back(id);
  }
  return found;
}

}  // namespace verbena::nic::rdma_cm
