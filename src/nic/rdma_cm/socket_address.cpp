#include "nic/rdma_cm/socket_address.hpp"

#include <cerrno>
#include <cstring>

namespace verbena::nic::rdma_cm {

SocketAddress socket_address(const wire::Address& address, uint16_t port) {
  return {{address, port}, static_cast<sa_family_t>(address.is_ipv4() ? AF_INET : AF_INET6)};
}

uint16_t address_bytes(sa_family_t family) {
  constexpr uint16_t kSockaddrIbBytes = 48;
  switch (family) {
    case AF_INET: return sizeof(sockaddr_in);
    case AF_INET6: return sizeof(sockaddr_in6);
    case AF_IB: return kSockaddrIbBytes;
    default: return 0;
  }
}

Result<SocketAddress> from_sockaddr(const __kernel_sockaddr_storage& given, uint16_t bytes) {
  if (bytes == 0 || bytes != address_bytes(given.ss_family)) {
    return refuse(EINVAL, "an address of family {} does not have {} B", given.ss_family, bytes);
  }
  // librdmacm probes for this family. Refused, it offers programs only the IP ones.
  if (given.ss_family == AF_IB) return Failure(Error{.code = EAFNOSUPPORT});
  sockaddr_in6 either{};
  std::memcpy(&either, &given, bytes);
  return from_sockaddr(either);
}

Result<SocketAddress> from_sockaddr(const sockaddr_in6& given) {
  if (given.sin6_family == AF_INET) {
    sockaddr_in ipv4{};
    std::memcpy(&ipv4, &given, sizeof ipv4);
    return socket_address(wire::Address::from_ipv4(ntohl(ipv4.sin_addr.s_addr)), ntohs(ipv4.sin_port));
  }
  if (given.sin6_family != AF_INET6) {
    return refuse(EAFNOSUPPORT, "address family {} is neither IPv4 nor IPv6", given.sin6_family);
  }
  SocketAddress ipv6{{.port = ntohs(given.sin6_port)}, AF_INET6, given.sin6_scope_id};
  std::memcpy(ipv6.address.bytes.data(), &given.sin6_addr, sizeof given.sin6_addr);
  return ipv6;
}

sockaddr_in6 to_sockaddr(const SocketAddress& address) {
  sockaddr_in6 result{.sin6_family = address.family, .sin6_port = htons(address.port)};
  if (address.family == AF_INET) {
    const sockaddr_in ipv4{AF_INET, htons(address.port), {htonl(address.address.ipv4())}};
    std::memcpy(&result, &ipv4, sizeof ipv4);
  } else {
    std::memcpy(&result.sin6_addr, address.address.bytes.data(), sizeof result.sin6_addr);
    result.sin6_scope_id = address.scope;
  }
  return result;
}

}  // namespace verbena::nic::rdma_cm
