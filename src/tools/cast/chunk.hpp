#pragma once

#include <sodium.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/base/result.hpp"

// How a file travels. Each member offers a ring of slots. Chunk n is one WRITE to slot n mod kSlots, with n
// as its immediate data, and a member marks n + 1 when it has stored that chunk. The last chunk is the
// digest.
namespace verbena::tools::cast {

inline constexpr size_t kSlots = 8;
inline constexpr size_t kSlotBytes = 512 << 10;
inline constexpr size_t kRingBytes = kSlots * kSlotBytes;
inline constexpr size_t kChunkHeaderBytes = 16;

struct Chunk {
  bool is_digest = false;
  std::optional<uint64_t> file_bytes;  ///< Nothing for a pipe.
  std::span<const std::byte> body;
};

inline size_t slot_offset(uint64_t chunk) { return chunk % kSlots * kSlotBytes; }
inline std::span<std::byte> slot_of(std::span<std::byte> ring, uint64_t chunk) {
  return ring.subspan(slot_offset(chunk), kSlotBytes);
}

/// Puts the header before the body, which is in the slot already. Gives both.
std::span<const std::byte> seal_chunk(std::span<std::byte> slot, const Chunk& chunk);
Result<Chunk> open_chunk(std::span<const std::byte> slot);

/// BLAKE2b-512, as b2sum prints it.
class Digest {
 public:
  using Value = std::array<std::byte, crypto_generichash_BYTES_MAX>;

  Digest();
  void add(std::span<const std::byte> bytes);
  Value finish();
  static std::string to_hex(const Value& value);

 private:
  crypto_generichash_state state_{};
};

}  // namespace verbena::tools::cast
