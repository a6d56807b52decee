#pragma once

#include <linux/socket.h>
#include <netinet/in.h>

#include "core/base/result.hpp"
#include "core/cm/ip_service.hpp"

namespace verbena::nic::rdma_cm {

/// An address as a program gives and gets it. The wildcard of either family is an address too.
struct SocketAddress : cm::Endpoint {
  sa_family_t family = AF_UNSPEC;
  uint32_t scope = 0;

  bool is_wildcard() const { return address == wire::Address{} || address == wire::Address::from_ipv4(0); }
};

SocketAddress socket_address(const wire::Address& address, uint16_t port);

/// The size of a family's sockaddr. 0 for one that rdma_cm does not know.
uint16_t address_bytes(sa_family_t family);

/// The older commands carry both IP families in a sockaddr_in6. Any other family is refused.
Result<SocketAddress> from_sockaddr(const sockaddr_in6& given);
/// The newer ones carry any address, and its size.
Result<SocketAddress> from_sockaddr(const __kernel_sockaddr_storage& given, uint16_t bytes);
sockaddr_in6 to_sockaddr(const SocketAddress& address);

}  // namespace verbena::nic::rdma_cm
