#include "core/wire/codec.hpp"

#include <cstring>

#include "core/base/big_endian.hpp"

namespace verbena::wire {
namespace {

// The base transport header's flags, by the byte that holds them.
constexpr unsigned kSolicitedBit = 0x80;  // byte 1
constexpr unsigned kMigratedBit = 0x40;
constexpr unsigned kPadShift = 4;
constexpr unsigned kHeaderVersionMask = 0x0f;
constexpr unsigned kForwardCongestionBit = 0x80;  // byte 4
constexpr unsigned kBackwardCongestionBit = 0x40;
constexpr unsigned kAckRequestBit = 0x80;  // byte 8

constexpr unsigned kProtocolUdp = 17;

struct FieldWriter {
  std::byte* at;

  template <size_t Bytes, typename T>
  void field(const T& value) {
    store_big<Bytes>(at, static_cast<uint64_t>(value));
    at += Bytes;
  }
  void reserved_byte() { field<1>(0); }
};

struct FieldReader {
  const std::byte* at;

  template <size_t Bytes, typename T>
  void field(T& value) {
    value = static_cast<T>(load_big<Bytes>(at));
    at += Bytes;
  }
  void reserved_byte() { ++at; }
};

/// The one description of the headers after the base header, for writing and for reading.
template <typename Cursor, typename AnyPacket>
void visit_extended_headers(Cursor& cursor, const OpcodeInfo& opcode, AnyPacket& packet) {
  if (opcode.header_bytes == kBaseHeaderBytes) return;
  if (opcode.has(kDeth)) {
    cursor.template field<4>(packet.queue_key);
    cursor.reserved_byte();
    cursor.template field<3>(packet.source_qp);
  }
  if (opcode.has(kReth | kAtomicTarget)) {
    cursor.template field<8>(packet.remote_address);
    cursor.template field<4>(packet.remote_key);
  }
  if (opcode.has(kReth)) cursor.template field<4>(packet.dma_length);
  if (opcode.has(kAeth)) {
    cursor.template field<1>(packet.syndrome);
    cursor.template field<3>(packet.msn);
  }
  for (unsigned word = 0; word < opcode.words; ++word) cursor.template field<8>(packet.words[word]);
  if (opcode.has(kImmediate | kInvalidate)) cursor.template field<4>(packet.immediate);
}

void clear_extended_headers(Packet& packet) {
  packet.syndrome = Syndrome::kAck;
  packet.remote_address = packet.dma_length = packet.immediate = packet.msn = packet.queue_key = 0;
  packet.remote_key = {};
  packet.source_qp = {};
  packet.words = {};
}

void encode_ipv4(const Path& path, uint32_t udp_bytes, FieldWriter& out) {
  std::byte* const header = out.at;
  out.field<1>(0x45);
  out.field<1>(path.traffic_class);
  out.field<2>(20 + udp_bytes);
  out.field<4>(0x4000);
  out.field<1>(path.hop_limit);
  out.field<1>(kProtocolUdp);
  out.field<2>(0);
  out.field<4>(path.source.ipv4());
  out.field<4>(path.destination.ipv4());
  store_big<2>(header + 10, ~add_to_checksum(0, {header, out.at}));
}

void encode_ipv6(const Path& path, uint32_t udp_bytes, FieldWriter& out) {
  out.field<4>(6U << 28 | uint32_t{path.traffic_class} << 20);
  out.field<2>(udp_bytes);
  out.field<1>(kProtocolUdp);
  out.field<1>(path.hop_limit);
  for (const Address* address : {&path.source, &path.destination}) {
    std::memcpy(out.at, address->bytes.data(), address->bytes.size());
    out.at += address->bytes.size();
  }
}

}  // namespace

std::byte* encode_headers(const Packet& packet, std::byte* to) {
  const uint32_t padding = padding_for(packet.length);
  FieldWriter out{to};
  out.field<1>(packet.opcode);
  // MigReq: a queue pair with no alternate path is always in the Migrated state. A CNP comes from none.
  const bool migrated = packet.opcode != Opcode::kCongestionNotification;
  out.field<1>(packet.solicited * kSolicitedBit | migrated * kMigratedBit | padding << kPadShift);
  out.field<2>(packet.partition_key);
  out.field<1>(packet.congestion_experienced * kForwardCongestionBit |
               packet.congestion_echo * kBackwardCongestionBit);
  out.field<3>(packet.destination_qp);
  out.field<1>(packet.ack_request * kAckRequestBit);
  out.field<3>(packet.psn.value());
  visit_extended_headers(out, info(packet.opcode), packet);
  // The padding, and with it some of the room for the ICRC.
  store_big<4>(out.at + packet.length, 0);
  return out.at;
}

bool decode_packet(std::span<const std::byte> bytes, Packet& packet) {
  if (bytes.size() < kBaseHeaderBytes + kIcrcBytes || bytes.size() % 4 != 0) return false;
  const std::byte* header = bytes.data();
  const OpcodeInfo& opcode = info(Opcode(header[0]));
  const uint64_t flags = load_big<1>(header + 1);
  const size_t overhead = opcode.header_bytes + (flags >> kPadShift & 3) + kIcrcBytes;
  if (!opcode.valid() || (flags & kHeaderVersionMask) != 0 || bytes.size() < overhead) return false;
  const size_t length = bytes.size() - overhead;
  if (length > (opcode.has(kPayload) ? kMaxPayloadBytes : 0)) return false;

  // Field by field, because assigning a whole packet costs more than all the rest of this function.
  packet.opcode = Opcode(header[0]);
  packet.ack_request = (load_big<1>(header + 8) & kAckRequestBit) != 0;
  packet.solicited = (flags & kSolicitedBit) != 0;
  packet.congestion_experienced = (load_big<1>(header + 4) & kForwardCongestionBit) != 0;
  packet.congestion_echo = (load_big<1>(header + 4) & kBackwardCongestionBit) != 0;
  packet.partition_key = load_big<2>(header + 2);
  packet.destination_qp = Qpn(load_big<3>(header + 5));
  packet.psn = Psn(load_big<3>(header + 9));
  packet.count = 1;
  packet.length = length;
  packet.payload = header + opcode.header_bytes;
  clear_extended_headers(packet);
  FieldReader in{header + kBaseHeaderBytes};
  visit_extended_headers(in, opcode, packet);
  return true;
}

void encode_envelope(const Path& path, uint32_t packet_bytes, std::byte* to) {
  const uint32_t udp_bytes = kUdpHeaderBytes + packet_bytes;
  FieldWriter out{to};
  (path.destination.is_ipv4() ? encode_ipv4 : encode_ipv6)(path, udp_bytes, out);
  out.field<2>(path.source_port);
  out.field<2>(kRocePort);
  out.field<2>(udp_bytes);
  out.field<2>(0);
}

uint16_t add_to_checksum(uint16_t sum, std::span<const std::byte> words) {
  uint64_t total = sum;
  for (size_t at = 0; at + 1 < words.size(); at += 2) total += load_big<2>(&words[at]);
  while (total > 0xffff) total = (total & 0xffff) + (total >> 16);
  return total;
}

}  // namespace verbena::wire
