#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// CRC-32 as Ethernet has it. Its polynomials have their bits reflected, as in its register: the top bit is
// x^0.
namespace verbena::wire::crc {

inline constexpr uint32_t kPolynomial = 0xedb88320;
inline constexpr uint32_t kOne = 0x80000000;

constexpr uint32_t times_x(uint32_t value) { return value >> 1 ^ (-(value & 1) & kPolynomial); }

constexpr uint32_t power_of_x(size_t exponent) {
  uint32_t power = kOne;
  for (; exponent > 0; --exponent) power = times_x(power);
  return power;
}

constexpr uint32_t multiply(uint32_t left, uint32_t right) {
  uint32_t product = 0;
  for (; left != 0; left <<= 1, right = times_x(right)) product ^= -(left >> 31) & right;
  return product;
}

uint32_t extend(uint32_t crc, std::span<const std::byte> bytes);

/// The same, and copies the bytes. The CRC is of the copy, even if the original is changing.
uint32_t extend_copying(uint32_t crc, std::span<const std::byte> bytes, std::byte* to);

}  // namespace verbena::wire::crc
