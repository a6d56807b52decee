#include "tools/cast/chunk.hpp"

#include "core/base/big_endian.hpp"

namespace verbena::tools::cast {
namespace {

constexpr uint64_t kChunkMagic = 0x5643;  // "VC"
constexpr uint64_t kChunkVersion = 1;
constexpr uint64_t kUnknownFileBytes = UINT64_MAX;

}  // namespace

std::span<const std::byte> seal_chunk(std::span<std::byte> slot, const Chunk& chunk) {
  store_big<2>(slot.data(), kChunkMagic);
  store_big<1>(&slot[2], kChunkVersion);
  store_big<1>(&slot[3], chunk.is_digest ? 1 : 0);
  store_big<4>(&slot[4], chunk.body.size());
  store_big<8>(&slot[8], chunk.file_bytes.value_or(kUnknownFileBytes));
  return slot.first(kChunkHeaderBytes + chunk.body.size());
}

Result<Chunk> open_chunk(std::span<const std::byte> slot) {
  const uint64_t length = load_big<4>(&slot[4]);
  if (load_big<2>(slot.data()) != kChunkMagic || length > slot.size() - kChunkHeaderBytes) {
    return fail("the group's sender is not `verbena cast send`");
  }
  if (const uint64_t version = load_big<1>(&slot[2]); version != kChunkVersion) {
    return fail("the sender uses version {} of the file format, and this is version {}", version,
                kChunkVersion);
  }
  const uint64_t file_bytes = load_big<8>(&slot[8]);
  return Chunk{load_big<1>(&slot[3]) != 0,
               file_bytes == kUnknownFileBytes ? std::nullopt : std::optional(file_bytes),
               slot.subspan(kChunkHeaderBytes, length)};
}

Digest::Digest() { crypto_generichash_init(&state_, nullptr, 0, sizeof(Value)); }

void Digest::add(std::span<const std::byte> bytes) {
  crypto_generichash_update(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

Digest::Value Digest::finish() {
  Value value{};
  crypto_generichash_final(&state_, reinterpret_cast<unsigned char*>(value.data()), value.size());
  return value;
}

std::string Digest::to_hex(const Value& value) {
  std::string text;
  for (const std::byte byte : value) text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  return text;
}

}  // namespace verbena::tools::cast
