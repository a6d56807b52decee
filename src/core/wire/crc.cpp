#include "core/wire/crc.hpp"

#include <isa-l/crc.h>

#include <array>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace verbena::wire::crc {
namespace {

uint32_t extend_by_library(uint32_t crc, std::span<const std::byte> bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

#ifdef __x86_64__
// ISA-L has no CRC-32 that copies, and a pass of its own for the copy takes longer than the CRC. And without
// AVX-512 it multiplies only 16 bytes at a time.
#define VERBENA_WIDE_VECTORS gnu::target("avx2,vpclmulqdq")

constexpr size_t kVectorBytes = 32;
constexpr size_t kStrideBytes = 4 * kVectorBytes;

bool gains_from_strides(size_t bytes) {
  return bytes >= 4 * kStrideBytes && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
}

/// Adds `earlier` to the bytes that lie `Distance` bytes after it, in a way that leaves the CRC the same.
template <size_t Distance>
[[VERBENA_WIDE_VECTORS]] __m256i fold(__m256i earlier, __m256i later) {
  constexpr auto kLow = int64_t{power_of_x(8 * Distance + 32)} << 1;
  constexpr auto kHigh = int64_t{power_of_x(8 * Distance - 32)} << 1;
  const __m256i factors = _mm256_set_epi64x(kHigh, kLow, kHigh, kLow);
  return _mm256_clmulepi64_epi128(earlier, factors, 0x00) ^ _mm256_clmulepi64_epi128(earlier, factors, 0x11) ^
         later;
}

template <bool Copies>
[[VERBENA_WIDE_VECTORS]] __m256i take_vector(const std::byte* from, std::byte* to, size_t offset) {
  __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + offset));
  if constexpr (Copies) {
    asm("" : "+x"(bytes));  // Keeps the compiler from reading them again.
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + offset), bytes);
  }
  return bytes;
}

/// Takes all whole strides from the front of `bytes`. There is at least one.
template <bool Copies>
[[VERBENA_WIDE_VECTORS]] uint32_t take_strides(uint32_t crc, std::span<const std::byte>& bytes,
                                               std::byte* to) {
  const std::byte* from = bytes.data();
  const size_t end = bytes.size() / kStrideBytes * kStrideBytes;
  bytes = bytes.subspan(end);
  __m256i first = take_vector<Copies>(from, to, 0) ^ _mm256_set_epi64x(0, 0, 0, ~crc);
  __m256i second = take_vector<Copies>(from, to, kVectorBytes);
  __m256i third = take_vector<Copies>(from, to, 2 * kVectorBytes);
  __m256i fourth = take_vector<Copies>(from, to, 3 * kVectorBytes);
  for (size_t at = kStrideBytes; at < end; at += kStrideBytes) {
    first = fold<kStrideBytes>(first, take_vector<Copies>(from, to, at));
    second = fold<kStrideBytes>(second, take_vector<Copies>(from, to, at + kVectorBytes));
    third = fold<kStrideBytes>(third, take_vector<Copies>(from, to, at + 2 * kVectorBytes));
    fourth = fold<kStrideBytes>(fourth, take_vector<Copies>(from, to, at + 3 * kVectorBytes));
  }
  const __m256i folded =
      fold<2 * kVectorBytes>(fold<kVectorBytes>(first, second), fold<kVectorBytes>(third, fourth));
  std::array<std::byte, kVectorBytes> rest;
  std::memcpy(rest.data(), &folded, rest.size());
  return extend_by_library(UINT32_MAX, rest);
}
#endif

}  // namespace

uint32_t extend(uint32_t crc, std::span<const std::byte> bytes) {
#ifdef __x86_64__
  if (gains_from_strides(bytes.size()) && !__builtin_cpu_supports("avx512f"))
    crc = take_strides<false>(crc, bytes, nullptr);
#endif
  return extend_by_library(crc, bytes);
}

uint32_t extend_copying(uint32_t crc, std::span<const std::byte> bytes, std::byte* to) {
  const std::span copy(to, bytes.size());
#ifdef __x86_64__
  if (gains_from_strides(bytes.size())) crc = take_strides<true>(crc, bytes, to);
#endif
  if (bytes.empty()) return crc;
  const std::span rest = copy.last(bytes.size());
  std::memcpy(rest.data(), bytes.data(), bytes.size());
  return extend_by_library(crc, rest);
}

}  // namespace verbena::wire::crc
