#pragma once

#include <cstdint>

#include "core/wire/packet.hpp"

// The sizes of what surrounds a payload in RoCEv2.
namespace verbena::wire {

inline constexpr uint16_t kRocePort = 4791;
inline constexpr uint32_t kIcrcBytes = 4;
inline constexpr uint32_t kUdpHeaderBytes = 8;
/// No opcode's transport headers are longer.
inline constexpr uint32_t kMaxHeaderBytes = 96;
inline constexpr uint32_t kMaxPayloadBytes = 4096;
inline constexpr uint32_t kMaxPacketBytes = kMaxHeaderBytes + kMaxPayloadBytes + kIcrcBytes;

/// The IP and UDP headers of a packet to or from `address`.
constexpr uint32_t envelope_bytes(const Address& address) {
  return (address.is_ipv4() ? 20 : 40) + kUdpHeaderBytes;
}

/// What fills a payload up to a multiple of four bytes.
constexpr uint32_t padding_for(uint32_t length) { return -length & 3; }

/// One packet, not a burst, from its base transport header to its ICRC.
inline uint32_t encoded_bytes(const Packet& packet) {
  return info(packet.opcode).header_bytes + packet.length + padding_for(packet.length) + kIcrcBytes;
}

}  // namespace verbena::wire
