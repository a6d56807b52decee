#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/base/big_endian.hpp"
#include "core/wire/hello.hpp"

namespace verbena::wire {

/// Which of the processes at one address a management datagram is for.
struct Addressee {
  std::optional<uint64_t> service;  ///< A request is for whoever listens for this.
  uint32_t slot = 0;                ///< Anything else is for this one, or with 0 for all.
};

/// Reads the parts of a connection manager's message that say so (IBA volume 1, 12.6 and 12.11).
inline Addressee addressee_of(const std::byte* mad) {
  constexpr size_t kClassOffset = 1;
  constexpr size_t kAttributeOffset = 16;
  constexpr size_t kLookupIdOffset = 24;
  constexpr size_t kServiceIdOffset = 32;
  constexpr std::byte kConnectionManagerClass{7};
  constexpr uint64_t kConnectRequest = 0x10;
  constexpr uint64_t kLookupRequest = 0x17;
  constexpr uint64_t kLookupReply = 0x18;
  const uint64_t kind =
      mad[kClassOffset] == kConnectionManagerClass ? load_big<2>(&mad[kAttributeOffset]) : 0;
  if (kind == kConnectRequest || kind == kLookupRequest)
    return {.service = load_big<8>(&mad[kServiceIdOffset])};
  return {.slot = static_cast<uint32_t>(mad[kind == kLookupReply ? kLookupIdOffset : kMadSteeringOffset])};
}

}  // namespace verbena::wire
