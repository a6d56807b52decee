#include "core/wire/codec.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "core/base/random.hpp"
#include "core/wire/icrc.hpp"
#include "support/seeds.hpp"

namespace verbena::wire {
namespace {

using Bytes = std::vector<std::byte>;

Bytes from_hex(std::string_view hex) {
  Bytes bytes;
  for (size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(std::byte(std::stoi(std::string(hex.substr(at, 2)), nullptr, 16)));
  }
  return bytes;
}

Bytes random_bytes(Random& random, size_t size) {
  Bytes bytes(size);
  for (std::byte& byte : bytes) byte = std::byte(random.next());
  return bytes;
}

Bytes encoded(const Packet& packet) {
  Bytes bytes(encoded_bytes(packet));
  std::copy_n(packet.payload, packet.length, encode_headers(packet, bytes.data()));
  return bytes;
}

Icrc icrc_between(std::string_view source, std::string_view destination) {
  Icrc icrc;
  icrc.set_path({*parse_address(source), *parse_address(destination), 49152});
  return icrc;
}

/// Every field that the opcode carries is random, and the others are as a decoder leaves them.
Packet random_packet(Opcode opcode, const Bytes& payload, Random& random) {
  const OpcodeInfo& traits = info(opcode);
  const auto bits = [&](unsigned count, bool carried = true) {
    return carried ? random.next() >> (64 - count) : 0;
  };
  Packet packet{.opcode = opcode,
                .ack_request = bits(1) != 0,
                .solicited = bits(1) != 0,
                .congestion_experienced = bits(1) != 0,
                .congestion_echo = bits(1) != 0,
                .syndrome = traits.has(kAeth) ? Syndrome(bits(8)) : Syndrome::kAck,
                .partition_key = static_cast<uint16_t>(bits(16)),
                .destination_qp = Qpn(bits(24)),
                .psn = Psn(bits(24)),
                .length = static_cast<uint32_t>(traits.has(kPayload) ? payload.size() : 0),
                .payload = payload.data(),
                .remote_address = bits(64, traits.has(kReth | kAtomicTarget)),
                .remote_key = Key(bits(32, traits.has(kReth | kAtomicTarget))),
                .dma_length = static_cast<uint32_t>(bits(32, traits.has(kReth))),
                .immediate = static_cast<uint32_t>(bits(32, traits.has(kImmediate | kInvalidate))),
                .msn = static_cast<uint32_t>(bits(24, traits.has(kAeth))),
                .queue_key = static_cast<uint32_t>(bits(32, traits.has(kDeth))),
                .source_qp = Qpn(bits(24, traits.has(kDeth)))};
  for (unsigned word = 0; word < traits.words; ++word) packet.words[word] = random.next();
  return packet;
}

auto fields_of(const Packet& packet) {
  return std::tuple(packet.opcode, packet.ack_request, packet.solicited, packet.congestion_experienced,
                    packet.congestion_echo, packet.syndrome, packet.partition_key, packet.destination_qp,
                    packet.psn.value(), packet.remote_address, packet.remote_key, packet.dma_length,
                    packet.immediate, packet.msn, packet.queue_key, packet.source_qp, packet.words,
                    Bytes(packet.payload, packet.payload + packet.length));
}

TEST(Codec, SeededEveryOpcodeSurvivesARoundTrip) {
  support::for_each_seed(20, [](uint64_t seed) {
    Random random(seed);
    for (unsigned code = 0; code < 256; ++code) {
      if (!info(Opcode(code)).valid()) continue;
      ASSERT_LE(info(Opcode(code)).header_bytes, kMaxHeaderBytes);
      const Bytes payload = random_bytes(random, random.below(70));
      const Packet sent = random_packet(Opcode(code), payload, random);
      const Bytes bytes = encoded(sent);
      Packet received{.msn = 1, .words = {1, 2, 3, 4}};
      ASSERT_TRUE(decode_packet(bytes, received)) << code;
      ASSERT_TRUE(fields_of(received) == fields_of(sent)) << code;
    }
  });
}

TEST(Codec, LaysOutAWriteAsTheSpecificationDoes) {
  const Bytes payload = from_hex("aabbccddee");
  const Packet write{.opcode = Opcode::kWriteOnlyImmediate,
                     .ack_request = true,
                     .solicited = true,
                     .destination_qp = Qpn(0x010203),
                     .psn = Psn(0x040506),
                     .length = 5,
                     .payload = payload.data(),
                     .remote_address = 0x1112131415161718,
                     .remote_key = Key(0x21222324),
                     .dma_length = 5,
                     .immediate = 0x31323334};
  EXPECT_EQ(encoded(write), from_hex("0bf0ffff0001020380040506"
                                     "11121314151617182122232400000005"
                                     "31323334"
                                     "aabbccddee000000"
                                     "00000000"));
}

TEST(Codec, RefusesMalformedPackets) {
  const std::pair<std::string, std::string> cases[] = {
      {"empty", ""},
      {"no ICRC", "0400ffff0000000100000000"},
      {"not whole words", "0400ffff00000001000000000100000000"},
      {"unknown opcode", "1f00ffff000000010000000000000000"},
      {"an opcode that nobody has", "fe00ffff000000010000000000000000"},
      {"header version 1", "0401ffff000000010000000000000000"},
      {"padding with no payload", "0430ffff000000010000000000000000"},
      {"RETH cut short", "0a00ffff00000001000000001111111100000000"},
      {"ACK with a payload", "1100ffff00000001000000001f0000010102030400000000"},
      {"beyond the largest MTU", "0400ffff0000000100000000" + std::string(2 * (4100 + 4), '0')},
  };
  Packet packet;
  ASSERT_TRUE(decode_packet(from_hex("0400ffff000000010000000000000000"), packet));
  for (const auto& [name, hex] : cases) EXPECT_FALSE(decode_packet(from_hex(hex), packet)) << name;
}

TEST(Codec, SeededNoiseIsRefusedOrStaysInsideItsDatagram) {
  support::for_each_seed(4, [](uint64_t seed) {
    Random random(seed);
    int accepted = 0;
    for (int round = 0; round < 5000; ++round) {
      Bytes bytes = random_bytes(random, 4 * (1 + random.below(24)));
      bytes[1] &= std::byte{0xf0};
      Packet packet;
      if (!decode_packet(bytes, packet)) continue;
      ++accepted;
      ASSERT_TRUE(is_well_formed(packet));
      ASSERT_LE(packet.payload + packet.length + kIcrcBytes, bytes.data() + bytes.size());
    }
    EXPECT_GT(accepted, 100);
  });
}

TEST(Icrc, SeededSolvesForAnyIdentification) {
  support::for_each_seed(200, [](uint64_t seed) {
    Random random(seed);
    Icrc icrc = icrc_between("192.0.2.1", "192.0.2.2");
    Bytes packet = random_bytes(random, 16 + 4 * random.below(1040));
    const auto identification = static_cast<uint16_t>(random.next());
    icrc.seal(packet, identification);
    const Bytes before = packet;
    EXPECT_EQ(icrc.check(packet, random.next()), identification);
    EXPECT_EQ(packet, before);
  });
}

TEST(Icrc, CatchesEachFlippedBitButThoseThatSwitchesMayChange) {
  for (Icrc icrc : {icrc_between("192.0.2.1", "192.0.2.2"), icrc_between("2001:db8::1", "2001:db8::2")}) {
    Random random(1);
    Bytes packet = random_bytes(random, 128);
    icrc.seal(packet, 0);
    for (size_t bit = 0; bit < 8 * packet.size(); ++bit) {
      Bytes flipped = packet;
      flipped[bit / 8] ^= std::byte(1 << bit % 8);
      EXPECT_EQ(icrc.check(flipped, 0).has_value(), bit / 8 == 4) << bit;
    }
  }
}

TEST(Icrc, IsTheSameWhenItCopiesThePayload) {
  Random random(1);
  Icrc icrc = icrc_between("192.0.2.1", "192.0.2.2");
  const Bytes source = random_bytes(random, kMaxPayloadBytes + 64);
  for (uint32_t length = 0; length <= kMaxPayloadBytes; length += length < 1100 ? 1 : 107) {
    const Packet packet{.opcode = Opcode::kWriteFirst, .length = length, .payload = &source[length % 64]};
    Bytes expected = encoded(packet);
    icrc.seal(expected, length);
    Bytes filled(expected.size());
    encode_headers(packet, filled.data());
    icrc.fill_and_seal(filled, {packet.payload, length}, length);
    ASSERT_TRUE(filled == expected) << length;
  }
}

TEST(Icrc, CoversTheAddresses) {
  Bytes packet(16);
  icrc_between("192.0.2.1", "192.0.2.2").seal(packet, 0);
  EXPECT_FALSE(icrc_between("192.0.2.3", "192.0.2.2").check(packet, 0));
  EXPECT_FALSE(icrc_between("192.0.2.1", "192.0.2.3").check(packet, 0));
}

}  // namespace
}  // namespace verbena::wire
