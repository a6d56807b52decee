#include "wire/crc.hpp"

#include <isa-l/crc.h>

#include <array>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace verbena::wire::crc {
namespace {

#ifdef __x86_64__
// ISA-L has no CRC-32 that copies, and a pass of its own for the copy takes longer than the CRC.
#define VERBENA_WIDE_VECTORS gnu::target("avx512f,vpclmulqdq")

constexpr size_t kVectorBytes = 64;
constexpr size_t kStrideBytes = 4 * kVectorBytes;

/// Adds `earlier` to the bytes that lie `Distance` bytes after it, in a way that leaves the CRC the same.
template <size_t Distance>
[[VERBENA_WIDE_VECTORS]] __m512i fold(__m512i earlier, __m512i later) {
  constexpr auto kLow = int64_t{power_of_x(8 * Distance + 32)} << 1;
  constexpr auto kHigh = int64_t{power_of_x(8 * Distance - 32)} << 1;
  constexpr int kXorOfThree = 0x96;
  const __m512i factors = _mm512_set4_epi64(kHigh, kLow, kHigh, kLow);
  return _mm512_ternarylogic_epi64(_mm512_clmulepi64_epi128(earlier, factors, 0x00),
                                   _mm512_clmulepi64_epi128(earlier, factors, 0x11), later, kXorOfThree);
}

[[VERBENA_WIDE_VECTORS]] __m512i copy_vector(const std::byte* from, std::byte* to, size_t offset) {
  __m512i bytes = _mm512_loadu_si512(from + offset);
  asm("" : "+v"(bytes));  // Keeps the compiler from reading them again.
  _mm512_storeu_si512(to + offset, bytes);
  return bytes;
}

/// `bytes` is a whole number of strides, and at least one.
[[VERBENA_WIDE_VECTORS]] uint32_t copy_strides(uint32_t crc, const std::byte* from, std::byte* to,
                                               size_t bytes) {
  __m512i first = copy_vector(from, to, 0) ^ _mm512_maskz_set1_epi32(1, static_cast<int>(~crc));
  __m512i second = copy_vector(from, to, kVectorBytes);
  __m512i third = copy_vector(from, to, 2 * kVectorBytes);
  __m512i fourth = copy_vector(from, to, 3 * kVectorBytes);
  for (size_t at = kStrideBytes; at < bytes; at += kStrideBytes) {
    first = fold<kStrideBytes>(first, copy_vector(from, to, at));
    second = fold<kStrideBytes>(second, copy_vector(from, to, at + kVectorBytes));
    third = fold<kStrideBytes>(third, copy_vector(from, to, at + 2 * kVectorBytes));
    fourth = fold<kStrideBytes>(fourth, copy_vector(from, to, at + 3 * kVectorBytes));
  }
  std::array<std::byte, kVectorBytes> folded;
  _mm512_storeu_si512(folded.data(), fold<2 * kVectorBytes>(fold<kVectorBytes>(first, second),
                                                            fold<kVectorBytes>(third, fourth)));
  return extend(UINT32_MAX, folded);
}
#endif

}  // namespace

uint32_t extend(uint32_t crc, std::span<const std::byte> bytes) {
  return crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

uint32_t extend_copying(uint32_t crc, std::span<const std::byte> bytes, std::byte* to) {
  size_t done = 0;
#ifdef __x86_64__
  if (bytes.size() >= kStrideBytes && __builtin_cpu_supports("avx512f") &&
      __builtin_cpu_supports("vpclmulqdq")) {
    done = bytes.size() / kStrideBytes * kStrideBytes;
    crc = copy_strides(crc, bytes.data(), to, done);
  }
#endif
  if (done == bytes.size()) return crc;
  std::memcpy(to + done, &bytes[done], bytes.size() - done);
  return extend(crc, {to + done, bytes.size() - done});
}

}  // namespace verbena::wire::crc
