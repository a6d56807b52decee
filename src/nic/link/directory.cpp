#include "nic/link/directory.hpp"

#include "core/wire/steering.hpp"
#include "os/clock.hpp"

namespace verbena::nic::link {

Result<> Directory::announce(bool uses_shared_memory) {
  const auto incarnation =
      static_cast<uint32_t>(os::now().time_since_epoch().count() % (Board::kMaxValue / 2));
  return board_.post(board_.topic("process", own_home(), slot_), 2 * incarnation + uses_shared_memory)
      .and_then([&] { return board_.post(board_.topic("residents", own_home()), slot_); });
}

Result<> Directory::announce_udp() { return board_.post(board_.topic("udp", {}, slot_), 0); }
bool Directory::has_udp(uint8_t slot) const { return board_.find(board_.topic("udp", {}, slot)).has_value(); }

Result<> Directory::announce_detour(uint8_t to) {
  return board_.post(board_.topic("detour", {}, slot_ << 8 | to), 0);
}
bool Directory::has_detour_from(uint8_t slot) const {
  return board_.find(board_.topic("detour", {}, slot << 8 | slot_)).has_value();
}

std::optional<wire::Address> Directory::home_of(const wire::Address& address) const {
  if (!addresses_.is_local(address)) return std::nullopt;
  if (board_.find(board_.topic("residents", address))) return address;
  if (addresses_.is_on_interface(address) && board_.find(board_.topic("residents", kLoopback4)))
    return kLoopback4;
  return std::nullopt;
}

std::optional<Directory::Resident> Directory::find(const wire::Address& home, uint8_t slot) const {
  const auto value = board_.find(board_.topic("process", home, slot));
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
    const auto owner = board_.find(board_.topic("service", home, *service));
    if (owner) return {*owner};
    return {home == own_home() ? slot_ : board_.find(board_.topic("residents", home)).value_or(0)};
  }
  return slot != 0 ? std::vector{slot} : board_.list(board_.topic("residents", home));
}

Result<> Directory::claim_service(uint64_t service_id) {
  const Board::Topic topic = board_.topic("service", own_home(), service_id);
  if (!board_.find(topic)) {
    if (auto posted = board_.post(topic, slot_); !posted) return posted;
    // Of two that post at the same moment, at least one sees the other.
    if (!board_.find_foreign(topic)) return {};
    board_.withdraw(topic, slot_);
  }
  return refuse(EADDRINUSE, "port {} is in use at {}", service_id & UINT16_MAX, to_string(own_home()));
}

void Directory::release_service(uint64_t service_id) {
  board_.withdraw(board_.topic("service", own_home(), service_id), slot_);
}

Result<> Directory::join(const wire::Address& group) {
  return board_.post(board_.topic("group", group), slot_);
}
void Directory::leave(const wire::Address& group) { board_.withdraw(board_.topic("group", group), slot_); }

std::vector<uint32_t> Directory::members(const wire::Address& group) const {
  return board_.list(board_.topic("group", group));
}

}  // namespace verbena::nic::link
