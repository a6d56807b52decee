#pragma once

#include <sys/types.h>

#include <string_view>
#include <vector>

#include "core/base/result.hpp"
#include "core/wire/address.hpp"

namespace verbena::nic::link {

struct BoundSocket {
  wire::Address address;
  uint16_t port = 0;
  bool listens = false;
  uid_t user = 0;

  /// Whether it is bound to this address, or to a wildcard that may cover it.
  bool covers(const wire::Address& other) const {
    return address == other || address == wire::Address{} ||
           (address == wire::Address::from_ipv4(0) && other.is_ipv4());
  }
};

/// Every user's sockets of both IP versions in this network namespace. `protocol` is "tcp" or "udp".
Result<std::vector<BoundSocket>> list_sockets(std::string_view protocol);

}  // namespace verbena::nic::link
