#include "nic/link/directory.hpp"

#include "core/wire/hello.hpp"
#include "os/clock.hpp"

namespace verbena::nic::link {
namespace {

// The parts of a connection manager's message that say whom it is for (IBA volume 1, 12.6 and 12.11).
constexpr size_t kMadClassOffset = 1;
constexpr size_t kMadAttributeOffset = 16;
constexpr size_t kLookupIdOffset = 24;
constexpr size_t kServiceIdOffset = 32;
constexpr std::byte kConnectionManagerClass{7};
constexpr uint64_t kConnectRequest = 0x10;
constexpr uint64_t kLookupRequest = 0x17;
constexpr uint64_t kLookupReply = 0x18;

Board::Topic residents_topic(const wire::Address& home) { return Board::topic("residents", home); }
Board::Topic process_topic(const wire::Address& home, uint8_t slot) {
  return Board::topic("process", home, slot);
}
Board::Topic service_topic(const wire::Address& home, uint64_t id) {
  return Board::topic("service", home, id);
}
Board::Topic group_topic(const wire::Address& group) { return Board::topic("group", group); }

}  // namespace

Result<> Directory::announce(bool uses_shared_memory) {
  const auto incarnation =
      static_cast<uint32_t>(os::now().time_since_epoch().count() % (Board::kMaxValue / 2));
  return board_.post(process_topic(own_home(), slot_), 2 * incarnation + uses_shared_memory).and_then([&] {
    return board_.post(residents_topic(own_home()), slot_);
  });
}

std::optional<wire::Address> Directory::home_of(const wire::Address& address) const {
  if (!addresses_.is_local(address)) return std::nullopt;
  if (board_.find(residents_topic(address))) return address;
  if (addresses_.is_on_interface(address) && board_.find(residents_topic(kLoopback4))) return kLoopback4;
  return std::nullopt;
}

std::optional<Directory::Resident> Directory::find(const wire::Address& home, uint8_t slot) const {
  const auto value = board_.find(process_topic(home, slot));
  if (!value) return std::nullopt;
  return Resident{*value / 2, *value % 2 != 0};
}

std::vector<uint32_t> Directory::recipients(const wire::Address& home, const wire::Packet& packet) const {
  if (packet.destination_qp != wire::kManagementQp || packet.length != wire::kMadBytes) {
    return {slot_of(packet.destination_qp)};
  }
  const std::byte* mad = packet.payload;
  const uint64_t kind =
      mad[kMadClassOffset] == kConnectionManagerClass ? load_big<2>(&mad[kMadAttributeOffset]) : 0;
  if (kind == kConnectRequest || kind == kLookupRequest) {
    // If nobody has claimed the service, anybody can refuse.
    const auto owner = board_.find(service_topic(home, load_big<8>(&mad[kServiceIdOffset])));
    if (owner) return {*owner};
    return {home == own_home() ? slot_ : board_.find(residents_topic(home)).value_or(0)};
  }
  const auto slot =
      static_cast<uint32_t>(mad[kind == kLookupReply ? kLookupIdOffset : wire::kMadSteeringOffset]);
  return slot != 0 ? std::vector{slot} : board_.list(residents_topic(home));
}

Result<> Directory::claim_service(uint64_t service_id) {
  const Board::Topic topic = service_topic(own_home(), service_id);
  if (!board_.find(topic)) {
    if (auto posted = board_.post(topic, slot_); !posted) return posted;
    // Of two that post at the same moment, at least one sees the other.
    if (!board_.find_foreign(topic)) return {};
    board_.withdraw(topic, slot_);
  }
  return refuse(EADDRINUSE, "port {} is in use at {}", service_id & UINT16_MAX, to_string(own_home()));
}

void Directory::release_service(uint64_t service_id) {
  board_.withdraw(service_topic(own_home(), service_id), slot_);
}

Result<> Directory::join(const wire::Address& group) { return board_.post(group_topic(group), slot_); }
void Directory::leave(const wire::Address& group) { board_.withdraw(group_topic(group), slot_); }

std::vector<uint32_t> Directory::members(const wire::Address& group) const {
  return board_.list(group_topic(group));
}

}  // namespace verbena::nic::link
