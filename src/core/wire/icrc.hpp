#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/wire/packet.hpp"

namespace verbena::wire {

/// The invariant CRC of RoCEv2. It covers the IP and UDP headers, whose part is kept for recent packet
/// lengths while the path stays the same.
///
/// A packet runs from its base header to the end of its ICRC, and is at least 16 bytes long. It must be
/// writable even to be checked: one byte is masked in place for a moment.
class Icrc {
 public:
  /// For the packets that follow.
  void set_path(const Path& path);

  /// Fills in the last four bytes. `identification` is that of the IPv4 header; IPv6 has none.
  void seal(std::span<std::byte> packet, uint16_t identification);
  /// The same for a packet that still lacks its payload. The ICRC holds even if `payload` is changing.
  void fill_and_seal(std::span<std::byte> packet, std::span<const std::byte> payload,
                     uint16_t identification);

  /// The IPv4 identification that makes the packet's ICRC right, or nothing if none does. A socket does not
  /// show that field, but a CRC is linear, so its 16 bits can be solved for, and so can DF. 15 remain as the
  /// check. `likely` is tried first.
  std::optional<uint16_t> check(std::span<std::byte> packet, uint16_t likely);

 private:
  struct Envelope {
    uint32_t packet_bytes = 0;
    uint32_t crc = 0;
  };

  /// Of all but the packet's last `left_out` bytes.
  uint32_t compute(std::span<std::byte> packet, uint16_t identification, size_t left_out);

  Path path_;
  bool ipv4_ = false;
  std::array<Envelope, 8> envelopes_{};  ///< Data and its ACKs take turns, so one is not enough.
};

}  // namespace verbena::wire
