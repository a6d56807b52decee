#include "core/wire/pcap.hpp"
#include "core/base/big_endian.hpp"
#include "core/wire/codec.hpp"

namespace verbena::wire {
namespace {

struct PcapFileHeader {
  uint32_t magic = 0xa1b23c4d;  // Nanosecond time stamps.
  uint16_t major = 2;
  uint16_t minor = 4;
  uint32_t unused[2] = {};
  uint32_t snapshot_length = 65535;
  uint32_t link_type = 1;  // Ethernet.
};

struct PcapRecordHeader {
  uint32_t seconds;
  uint32_t nanoseconds;
  uint32_t captured_bytes;
  uint32_t original_bytes;
};

constexpr size_t kEthernetHeaderBytes = 14;

template <typename T>
std::string_view text_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Locally administered addresses, made from the IP addresses.
void encode_ethernet(const Path& path, std::byte* to) {
  store_big<6>(to, uint64_t{0x0200} << 32 | path.destination.ipv4());
  store_big<6>(to + 6, uint64_t{0x0200} << 32 | path.source.ipv4());
  store_big<2>(to + 12, path.destination.is_ipv4() ? 0x0800 : 0x86dd);
}

/// IPv6 allows no UDP datagram without a checksum. Its pseudo-header's addresses lie just before the UDP
/// header.
void fill_ipv6_udp_checksum(std::span<std::byte> ip) {
  constexpr size_t kAddresses = 8;
  constexpr size_t kUdp = 40;
  const auto length_and_protocol = static_cast<uint16_t>(ip.size() - kUdp + 17);
  const uint16_t checksum = ~add_to_checksum(length_and_protocol, ip.subspan(kAddresses));
  store_big<2>(&ip[kUdp + 6], checksum == 0 ? 0xffff : checksum);
}

}  // namespace

std::string_view pcap_file_header() {
  static constexpr PcapFileHeader kHeader;
  return text_of(kHeader);
}

std::span<std::byte> append_pcap_frame(std::string& file, std::chrono::nanoseconds time, uint32_t bytes) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  file += text_of(PcapRecordHeader{static_cast<uint32_t>(seconds.count()),
                                   static_cast<uint32_t>((time - seconds).count()), bytes, bytes});
  file.append(bytes, '\0');
  return std::as_writable_bytes(std::span(file)).last(bytes);
}

void append_pcap_packet(std::string& file, std::chrono::nanoseconds time, const Packet& packet, Icrc& icrc,
                        PayloadCopier copy) {
  Path path = packet.path;
  if (path.source_port == 0) path.source_port = kRocePort;
  const uint32_t envelope = envelope_bytes(path.destination);
  const uint32_t bytes = encoded_bytes(packet);
  const auto frame = append_pcap_frame(file, time, kEthernetHeaderBytes + envelope + bytes);
  const auto ip = frame.subspan(kEthernetHeaderBytes);
  encode_ethernet(path, frame.data());
  encode_envelope(path, bytes, ip.data());
  std::byte* payload = encode_headers(packet, &ip[envelope]);
  if (packet.payload != nullptr) copy(payload, packet.payload, packet.length);
  icrc.set_path(path);
  icrc.seal(ip.subspan(envelope), 0);
  if (!path.destination.is_ipv4()) fill_ipv6_udp_checksum(ip);
}

}  // namespace verbena::wire
