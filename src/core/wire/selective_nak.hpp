#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/wire/packet.hpp"

namespace verbena::wire {

/// Missing packets, counted from the PSN that the responder expects. A length of 0 is no hole.
struct Hole {
  uint16_t start = 0;
  uint16_t length = 0;

  uint32_t end() const { return uint32_t{start} + length; }
  bool operator==(const Hole&) const = default;
};

/// What a responder that holds packets out of order reports. The packet's PSN is the one expected, so it
/// acknowledges all before it.
struct SelectiveNak {
  static constexpr uint8_t kVersion = 1;
  static constexpr uint32_t kMaxSpan = 0xffff;
  using Holes = std::array<Hole, 3>;  ///< Rising, with the unused ones last.

  Holes newest;
  Holes oldest;                ///< Empty in the paper's variant.
  uint16_t span = 0;           ///< From the expected PSN to just past the highest one held.
  bool saw_duplicate = false;  ///< A resend since the last report was needless.
};

std::array<uint64_t, 4> encode_selective_nak(const SelectiveNak& nak);
/// Nothing if the version is unknown, or the holes overlap, fall or pass the span.
std::optional<SelectiveNak> decode_selective_nak(const Packet& packet);

}  // namespace verbena::wire
