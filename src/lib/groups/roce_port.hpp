#pragma once

#include <string>

#include "core/wire/address.hpp"
#include "lib/verbs/verbs.hpp"

namespace verbena::lib {

/// An active port of a verbs device, and one of its RoCEv2 addresses.
struct RocePort {
  verbs::Context context;
  uint8_t number = 0;
  uint8_t gid_index = 0;
  wire::Address address;
  uint16_t mtu = 0;
};

/// Prefers the address that the kernel would send from. An empty `device` allows any.
Result<RocePort> find_roce_port(const wire::Address& destination, const std::string& device);

}  // namespace verbena::lib
