#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <cstring>
#include <optional>

#include "core/wire/address.hpp"

namespace verbena::wire {

/// Nothing if it is not an IP address.
inline std::optional<Address> address_of(const sockaddr& name) {
  if (name.sa_family == AF_INET) {
    return Address::from_ipv4(ntohl(reinterpret_cast<const sockaddr_in&>(name).sin_addr.s_addr));
  }
  if (name.sa_family != AF_INET6) return std::nullopt;
  Address address;
  std::memcpy(address.bytes.data(), &reinterpret_cast<const sockaddr_in6&>(name).sin6_addr, sizeof(in6_addr));
  return address;
}

/// An IP address and a port, as the socket calls take and give them.
union SocketAddress {
  sockaddr_in6 ipv6{};
  sockaddr_in ipv4;
  sockaddr any;

  SocketAddress() {}  // NOLINT(modernize-use-equals-default): a union's default would be deleted
  /// `interface_index` counts only for IPv6 addresses whose scope is one link.
  SocketAddress(const Address& address, uint16_t port, uint32_t interface_index = 0) {
    if (address.is_ipv4()) {
      ipv4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address.ipv4())}};
    } else {
      ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = interface_index};
      std::memcpy(&ipv6.sin6_addr, address.bytes.data(), sizeof(in6_addr));
    }
  }

  socklen_t size() const { return any.sa_family == AF_INET ? sizeof ipv4 : sizeof ipv6; }
  uint16_t port() const { return ntohs(ipv4.sin_port); }
  Address address() const { return address_of(any).value_or(Address{}); }
};

}  // namespace verbena::wire
