#include "core/wire/crc.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace verbena::wire::crc {
namespace {

TEST(Crc, AgreesWithItsDefinitionAtEachLength) {
  constexpr uint32_t kStart = 0x9d2c5680;
  std::vector<std::byte> storage(4300);
  for (size_t i = 0; i < storage.size(); ++i) storage[i] = static_cast<std::byte>(i * i / 7);
  const std::span<const std::byte> unaligned = std::span(storage).subspan(3);

  uint32_t bit_by_bit = ~kStart;
  for (size_t length = 0; length < unaligned.size(); ++length) {
    const std::span bytes = unaligned.first(length);
    std::vector<std::byte> copy(length);
    ASSERT_EQ(extend(kStart, bytes), ~bit_by_bit) << length;
    ASSERT_EQ(extend_copying(kStart, bytes, copy.data()), ~bit_by_bit) << length;
    ASSERT_TRUE(std::ranges::equal(copy, bytes)) << length;

    bit_by_bit ^= std::to_integer<uint32_t>(unaligned[length]);
    for (int bit = 0; bit < 8; ++bit) bit_by_bit = times_x(bit_by_bit);
  }
}

}  // namespace
}  // namespace verbena::wire::crc
