#include "nic/rdma_cm/socket_address.hpp"

#include <cerrno>
#include <cstring>

namespace verbena::nic::verbs::ucm {

SocketAddress socket_address(const wire::Address& address, uint16_t port) {
  return {{address, port}, static_cast<sa_family_t>(address.is_ipv4() ? AF_INET : AF_INET6)};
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

}  // namespace verbena::nic::verbs::ucm
