#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/wire/mtu.hpp"
#include "nic/link/addresses.hpp"
#include "nic/verbs/limits.hpp"

// The identity of each device, by its index, and of its one port. None of this starts the runtime or takes
// its lock.
namespace verbena::nic::verbs {

inline constexpr uint8_t kPortNumber = 1;
inline constexpr size_t kShortestGidTable = 16;
/// A locally administered OUI, so that no program takes the device for some vendor's hardware.
inline constexpr uint32_t kVendorId = 0x025642;

inline Result<> check_port(int64_t number, std::string_view name = "port_num") {
  return check_range(name, number, kPortNumber, kPortNumber);
}

using wire::mtu_bytes;
using wire::mtu_code;

size_t device_count();
std::string device_name(size_t device);

/// In network order, as ibv_get_device_guid gives it. It follows from GID 0.
uint64_t node_guid(size_t device);

/// Never empty.
std::vector<link::Gid> gid_table(size_t device);
std::optional<uint8_t> gid_index(std::span<const link::Gid> gids, const wire::Address& address);
/// Of the first GID with the IP version of `address`.
std::optional<uint8_t> first_gid_like(std::span<const link::Gid> gids, const wire::Address& address);

bool is_port_up(size_t device);

/// Whether some device has no address that other hosts can reach.
bool is_on_loopback();

}  // namespace verbena::nic::verbs
