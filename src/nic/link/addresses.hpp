#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/base/result.hpp"
#include "core/wire/address.hpp"

namespace verbena::nic::link {

inline constexpr wire::Address kLoopback4 = wire::Address::from_ipv4(0x7f000001);
inline constexpr wire::Address kLoopback6 = [] {
  wire::Address address;
  address.bytes[15] = std::byte{1};
  return address;
}();

inline bool is_loopback(const wire::Address& address) {
  return address.is_ipv4() ? address.ipv4() >> 24 == 127 : address == kLoopback6;
}

/// A Linux RoCE device has its IPv4 address at GID index 1 or 3, and scripts count on that. Here all of the
/// first four are the primary address.
inline constexpr size_t kPrimaryGids = 4;

struct Gid {
  wire::Address address;
  uint32_t interface_index = 0;
};

/// The addresses of a port and of its host, as they were when the port was opened.
class Addresses {
 public:
  /// `chosen` is --address.
  static Result<Addresses> discover(const std::optional<wire::Address>& chosen);

  /// The chosen address, kPrimaryGids times; or else 127.0.0.1 as often, then the host's other addresses.
  std::span<const Gid> gids() const { return gids_; }
  bool is_chosen() const { return chosen_; }
  /// The largest RoCE MTU that fits the interface of GID 0.
  uint32_t mtu() const { return mtu_; }

  /// Whether an interface of this host has exactly this address.
  bool is_on_interface(const wire::Address& address) const;
  /// Whether packets to it stay on this host. All of 127.0.0.0/8 does.
  bool is_local(const wire::Address& address) const;
  /// The GID to send from. The error (ENETUNREACH) says why `destination` cannot be reached.
  Result<wire::Address> source_for(const wire::Address& destination) const;

 private:
  std::vector<Gid> host_;
  std::vector<Gid> gids_;
  uint32_t mtu_ = 0;
  bool chosen_ = false;
};

}  // namespace verbena::nic::link
