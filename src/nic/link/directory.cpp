#include "nic/link/directory.hpp"

#include "core/wire/steering.hpp"
#include "os/clock.hpp"

namespace verbena::nic::link {

Result<> Directory::announce(bool uses_shared_memory) {
  const auto incarnation =
      static_cast<uint32_t>(os::now().time_since_epoch().count() % (Notices::kMaxValue / 2));
  return notices_.post(notices_.topic("process", own_home(), slot_), 2 * incarnation + uses_shared_memory)
      .and_then([&] { return notices_.post(notices_.topic("residents", own_home()), slot_); });
}

Result<> Directory::announce_udp() { return notices_.post(notices_.topic("udp", {}, slot_), 0); }
bool Directory::has_udp(uint8_t slot) const {
  return notices_.find(notices_.topic("udp", {}, slot)).has_value();
}

Result<> Directory::announce_detour(uint8_t to) {
  return notices_.post(notices_.topic("detour", {}, slot_ << 8 | to), 0);
}
bool Directory::has_detour_from(uint8_t slot) const {
  return notices_.find(notices_.topic("detour", {}, slot << 8 | slot_)).has_value();
}

std::optional<wire::Address> Directory::home_of(const wire::Address& address) const {
  if (!addresses_.is_local(address)) return std::nullopt;
  if (notices_.find(notices_.topic("residents", address))) return address;
  if (addresses_.is_on_interface(address) && notices_.find(notices_.topic("residents", kLoopback4)))
    return kLoopback4;
  return std::nullopt;
}

std::optional<Directory::Resident> Directory::find(const wire::Address& home, uint8_t slot) const {
  const auto value = notices_.find(notices_.topic("process", home, slot));
  if (!value) return std::nullopt;
  return Resident{*value / 2, *value % 2 != 0};
}

std::vector<uint32_t> Directory::recipients(const wire::Address& home, const wire::Packet& packet) const {
  if (packet.destination_qp != wire::kManagementQp || packet.length != wire::kMadBytes) {
    return {slot_of(packet.destination_qp)};
  }
  const auto [service, slot] = wire::addressee_of(packet.payload);
  if (service) {
    // If nobody has claimed the service, anybody can refuse.
    const auto owner = notices_.find(notices_.topic("service", home, *service));
    if (owner) return {*owner};
    return {home == own_home() ? slot_ : notices_.find(notices_.topic("residents", home)).value_or(0)};
  }
  return slot != 0 ? std::vector{slot} : notices_.list(notices_.topic("residents", home));
}

Result<> Directory::claim_service(uint64_t service_id) {
  const Notices::Topic topic = notices_.topic("service", own_home(), service_id);
  if (!notices_.find(topic)) {
    if (auto posted = notices_.post(topic, slot_); !posted) return posted;
    // Of two that post at the same moment, at least one sees the other.
    if (!notices_.find_foreign(topic)) return {};
    notices_.withdraw(topic, slot_);
  }
  return refuse(EADDRINUSE, "port {} is in use at {}", service_id & UINT16_MAX, to_string(own_home()));
}

void Directory::release_service(uint64_t service_id) {
  notices_.withdraw(notices_.topic("service", own_home(), service_id), slot_);
}

Result<> Directory::join(const wire::Address& group) {
  return notices_.post(notices_.topic("group", group), slot_);
}
void Directory::leave(const wire::Address& group) {
  notices_.withdraw(notices_.topic("group", group), slot_);
}

std::vector<uint32_t> Directory::members(const wire::Address& group) const {
  return notices_.list(notices_.topic("group", group));
}

}  // namespace verbena::nic::link
