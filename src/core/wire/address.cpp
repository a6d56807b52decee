#include "core/wire/address.hpp"

#include <arpa/inet.h>

namespace verbena::wire {

Result<Address> parse_address(std::string_view text) {
  const std::string terminated(text);
  Address address = Address::from_ipv4(0);
  if (inet_pton(AF_INET, terminated.c_str(), &address.bytes[12]) == 1) return address;
  if (inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
  return fail("'{}' is not an IP address; write it like 192.0.2.1 or 2001:db8::1", text);
}

std::string to_string(const Address& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool ipv4 = address.is_ipv4();
  inet_ntop(ipv4 ? AF_INET : AF_INET6, &address.bytes[ipv4 ? 12 : 0], text.data(), text.size());
  return text.data();
}

}  // namespace verbena::wire
