#include "core/wire/icrc.hpp"

#include <endian.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/wire/codec.hpp"
#include "core/wire/crc.hpp"

namespace verbena::wire {
namespace {

using crc::multiply;

constexpr uint32_t kInverseOfX = (crc::kPolynomial ^ crc::kOne) << 1 | 1;
/// For less, three calls of the CRC cost more than a pass of its own for the copy.
constexpr uint32_t kShortestCopyWithCrc = 512;

/// Entry k takes the register back over 2^k bytes.
constexpr auto kRewinds = [] {
  std::array<uint32_t, 17> rewinds{};
  uint32_t power = kInverseOfX;
  for (int doubling = 0; doubling < 3; ++doubling) power = multiply(power, power);
  for (uint32_t& rewind : rewinds) rewind = std::exchange(power, multiply(power, power));
  return rewinds;
}();

uint32_t rewind_register(uint32_t value, size_t bytes) {
  for (size_t bit = 0; bit < kRewinds.size(); ++bit) {
    if ((bytes >> bit & 1) != 0) value = multiply(value, kRewinds[bit]);
  }
  return value;
}

/// From the IPv4 identification to the end of the UDP header.
constexpr size_t kBytesFromIdentification = 24;

/// What each value of the identification's first and second byte adds to the envelope's CRC.
constexpr auto kIdentificationTerms = [] {
  std::array<std::array<uint32_t, 256>, 2> terms{};
  const uint32_t advance = crc::power_of_x(8 * kBytesFromIdentification);
  for (uint32_t value = 0; value < 256; ++value) {
    terms[0][value] = multiply(value, advance);
    terms[1][value] = multiply(value << 8, advance);
  }
  return terms;
}();

/// Eight bytes stand for InfiniBand's local route header. They, and each field that a router may change,
/// count as all ones.
uint32_t envelope_crc(const Path& path, size_t packet_bytes) {
  constexpr size_t kRouteHeaderBytes = 8;
  std::array<std::byte, kRouteHeaderBytes + envelope_bytes(Address{})> masked{};
  std::byte* const ip = &masked[kRouteHeaderBytes];
  const size_t envelope = envelope_bytes(path.destination);
  store_big<kRouteHeaderBytes>(masked.data(), UINT64_MAX);
  encode_envelope(path, packet_bytes, ip);
  if (path.destination.is_ipv4()) {
    ip[1] = ip[8] = ip[10] = ip[11] = std::byte{0xff};
  } else {
    store_big<4>(ip, 0x6fffffff);
    ip[7] = std::byte{0xff};
  }
  store_big<2>(ip + envelope - 2, 0xffff);
  return crc::extend(0, {masked.data(), kRouteHeaderBytes + envelope});
}

void store_icrc(std::span<std::byte> packet, uint32_t sum) {
  sum = htole32(sum);
  std::memcpy(packet.last(kIcrcBytes).data(), &sum, kIcrcBytes);
}

}  // namespace

void Icrc::set_path(const Path& path) {
  if (path.source == path_.source && path.destination == path_.destination &&
      path.source_port == path_.source_port) {
    return;
  }
  path_ = path;
  ipv4_ = path.destination.is_ipv4();
  envelopes_ = {};
}

uint32_t Icrc::compute(std::span<std::byte> packet, uint16_t identification, size_t left_out) {
  const auto bytes = static_cast<uint32_t>(packet.size());
  Envelope& envelope = envelopes_[bytes / 4 % envelopes_.size()];
  if (envelope.packet_bytes != bytes) envelope = {bytes, envelope_crc(path_, bytes)};
  uint32_t sum = envelope.crc;
  if (ipv4_)
    sum ^= kIdentificationTerms[0][identification >> 8] ^ kIdentificationTerms[1][identification & 0xff];
  const std::byte congestion_bits = std::exchange(packet[4], std::byte{0xff});
  sum = crc::extend(sum, packet.first(packet.size() - left_out));
  packet[4] = congestion_bits;
  return sum;
}

void Icrc::seal(std::span<std::byte> packet, uint16_t identification) {
  store_icrc(packet, compute(packet, identification, kIcrcBytes));
}

void Icrc::fill_and_seal(std::span<std::byte> packet, std::span<const std::byte> payload,
                         uint16_t identification) {
  const uint32_t padding = padding_for(payload.size());
  const std::span rest = packet.last(payload.size() + padding + kIcrcBytes);
  if (payload.size() < kShortestCopyWithCrc) {
    if (!payload.empty()) std::memcpy(rest.data(), payload.data(), payload.size());
    return seal(packet, identification);
  }
  const uint32_t sum =
      crc::extend_copying(compute(packet, identification, rest.size()), payload, rest.data());
  store_icrc(packet, padding == 0 ? sum : crc::extend(sum, rest.subspan(payload.size(), padding)));
}

std::optional<uint16_t> Icrc::check(std::span<std::byte> packet, uint16_t likely) {
  uint32_t carried = 0;
  std::memcpy(&carried, packet.last(kIcrcBytes).data(), kIcrcBytes);
  const uint32_t difference = le32toh(carried) ^ compute(packet, likely, kIcrcBytes);
  if (difference == 0) return likely;
  if (!ipv4_) return std::nullopt;
  const uint32_t cause = rewind_register(difference, kBytesFromIdentification + packet.size() - kIcrcBytes);
  // The first two bytes are the identification. The third holds DF, which a sender may leave clear.
  constexpr uint32_t kDontFragment = 0x40 << 16;
  if ((cause & ~kDontFragment) > 0xffff) return std::nullopt;
  return likely ^ __builtin_bswap16(static_cast<uint16_t>(cause));
}

}  // namespace verbena::wire
