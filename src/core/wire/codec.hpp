#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/wire/framing.hpp"
#include "core/wire/packet.hpp"

// Packets as RoCEv2 bytes. The ICRC is wire/icrc.hpp's job.
namespace verbena::wire {

/// Writes one packet, not a burst, into `encoded_bytes(packet)` bytes, all but the payload and the ICRC.
/// Returns where the payload belongs: the caller copies it, because it may be memory that can fault.
std::byte* encode_headers(const Packet& packet, std::byte* to);

/// Reads a UDP payload into the fields that the wire carries. The payload is borrowed from `bytes`.
/// False if the opcode or header version is unknown, or the length does not suit the opcode.
bool decode_packet(std::span<const std::byte> bytes, Packet& packet);

/// Writes the IP and UDP headers, `envelope_bytes(path.destination)` long, for a packet of `packet_bytes`.
/// IPv4 gets identification 0 and "don't fragment". The UDP checksum is left 0.
void encode_envelope(const Path& path, uint32_t packet_bytes, std::byte* to);

/// Adds big-endian 16-bit words to an Internet checksum's sum, which is not yet complemented.
uint16_t add_to_checksum(uint16_t sum, std::span<const std::byte> words);

}  // namespace verbena::wire
