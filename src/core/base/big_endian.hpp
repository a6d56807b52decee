#pragma once

#include <cstddef>
#include <cstdint>

namespace verbena {

/// Reads an unsigned field of `Bytes` bytes in network order.
template <size_t Bytes>
constexpr uint64_t load_big(const std::byte* from) {
  uint64_t value = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < Bytes; ++i) value = value << 8 | std::to_integer<uint64_t>(from[i]);
  return value;
}

/// Writes the low `Bytes` bytes of a value in network order.
template <size_t Bytes>
constexpr void store_big(std::byte* to, uint64_t value) {
#pragma GCC unroll 8
  for (size_t i = 0; i < Bytes; ++i) to[i] = static_cast<std::byte>(value >> (8 * (Bytes - 1 - i)));
}

}  // namespace verbena
