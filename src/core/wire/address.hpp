#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "core/base/big_endian.hpp"
#include "core/base/result.hpp"

namespace verbena::wire {

/// A GID: an IPv6 address, or an IPv4 address mapped into one.
struct Address {
  std::array<std::byte, 16> bytes{};

  /// From an IPv4 address in host order.
  static constexpr Address from_ipv4(uint32_t ipv4) {
    Address address;
    store_big<8>(&address.bytes[8], 0xffff00000000 | ipv4);
    return address;
  }
  constexpr bool is_ipv4() const { return load_big<8>(&bytes[0]) == 0 && load_big<4>(&bytes[8]) == 0xffff; }
  constexpr uint32_t ipv4() const { return load_big<4>(&bytes[12]); }
  constexpr bool is_multicast() const {
    return is_ipv4() ? ipv4() >> 28 == 0xe : bytes[0] == std::byte{0xff};
  }

  bool operator==(const Address& other) const { return std::memcmp(&bytes, &other.bytes, sizeof bytes) == 0; }
  bool operator<(const Address& other) const { return bytes < other.bytes; }
};

Result<Address> parse_address(std::string_view text);
std::string to_string(const Address& address);

}  // namespace verbena::wire
