#pragma once

#include <netinet/in.h>

#include "core/base/result.hpp"
#include "core/cm/ip_service.hpp"

namespace verbena::nic::verbs::ucm {

/// An address as a program gives and gets it. The wildcard of either family is an address too.
struct SocketAddress : cm::Endpoint {
  sa_family_t family = AF_UNSPEC;
  uint32_t scope = 0;

  bool is_wildcard() const { return address == wire::Address{} || address == wire::Address::from_ipv4(0); }
};

SocketAddress socket_address(const wire::Address& address, uint16_t port);

/// The device's commands carry both families in a sockaddr_in6. Any other family is refused.
Result<SocketAddress> from_sockaddr(const sockaddr_in6& given);
sockaddr_in6 to_sockaddr(const SocketAddress& address);

}  // namespace verbena::nic::verbs::ucm
