#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "core/wire/packet.hpp"

namespace verbena::wire {

/// Version 2 of the selective NAK's packet. It has a piece of the responder's bitmap in place of a few holes,
/// and so says as much however many holes there are. The packet's PSN is the one expected.
struct SelectiveAck {
  static constexpr uint8_t kVersion = 2;
  static constexpr uint32_t kPackets = 192;
  using Bits = std::array<uint64_t, kPackets / 64>;

  Psn cause;               ///< The packet that this answers.
  bool duplicate = false;  ///< That packet had arrived before.
  uint16_t start = 0;      ///< Of `held`, counted from the expected PSN.
  Bits held{};             ///< From the low bit of the first word.

  /// From the expected PSN to just past the highest packet that it names.
  uint32_t span() const {
    for (size_t word = held.size(); word-- > 0;) {
      if (held[word] != 0) return start + 64 * word + std::bit_width(held[word]);
    }
    return 0;
  }
};

inline std::array<uint64_t, 4> encode_selective_ack(const SelectiveAck& ack) {
  return {uint64_t{SelectiveAck::kVersion} << 56 | uint64_t{ack.duplicate} << 48 | uint64_t{ack.start} << 32 |
              ack.cause.value(),
          ack.held[0], ack.held[1], ack.held[2]};
}

/// Nothing if the packet has another version.
inline std::optional<SelectiveAck> decode_selective_ack(const Packet& packet) {
  const auto& words = packet.words;
  if (words[0] >> 56 != SelectiveAck::kVersion) return std::nullopt;
  return SelectiveAck{.cause = Psn(words[0]),
                      .duplicate = (words[0] >> 48 & 1) != 0,
                      .start = static_cast<uint16_t>(words[0] >> 32),
                      .held = {words[1], words[2], words[3]}};
}

}  // namespace verbena::wire
