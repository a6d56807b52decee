#include "core/wire/selective_nak.hpp"

namespace verbena::wire {
namespace {

uint64_t pack_hole(Hole hole) { return uint64_t{hole.start} << 16 | hole.length; }
Hole unpack_hole(uint64_t bits) { return {static_cast<uint16_t>(bits >> 16), static_cast<uint16_t>(bits)}; }

// A held packet follows every hole, so each ends short of the span and of the next hole.
bool are_possible(const SelectiveNak::Holes& holes, uint32_t span) {
  uint32_t earliest = 0;
  for (const Hole& hole : holes) {
    if (hole.length == 0) {
      earliest = UINT32_MAX;
      continue;
    }
    if (hole.start < earliest || hole.end() >= span) return false;
    earliest = hole.end() + 1;
  }
  return true;
}

}  // namespace

std::array<uint64_t, 4> encode_selective_nak(const SelectiveNak& nak) {
  std::array<uint64_t, 4> words{uint64_t{SelectiveNak::kVersion} << 56 | uint64_t{nak.saw_duplicate} << 48 |
                                uint64_t{nak.span} << 32};
  for (size_t i = 0; i < nak.newest.size(); ++i) {
    words[i + 1] = pack_hole(nak.newest[i]) << 32 | pack_hole(nak.oldest[i]);
  }
  return words;
}

std::optional<SelectiveNak> decode_selective_nak(const Packet& packet) {
  if (packet.words[0] >> 56 != SelectiveNak::kVersion) return std::nullopt;
  SelectiveNak nak;
  nak.saw_duplicate = (packet.words[0] >> 48 & 1) != 0;
  nak.span = static_cast<uint16_t>(packet.words[0] >> 32);
  for (size_t i = 0; i < nak.newest.size(); ++i) {
    nak.newest[i] = unpack_hole(packet.words[i + 1] >> 32);
    nak.oldest[i] = unpack_hole(packet.words[i + 1]);
  }
  if (!are_possible(nak.newest, nak.span) || !are_possible(nak.oldest, nak.span)) return std::nullopt;
  return nak;
}

}  // namespace verbena::wire
