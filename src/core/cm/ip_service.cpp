#include "core/cm/ip_service.hpp"

#include <algorithm>

namespace verbena::cm {
namespace {

constexpr size_t kIpVersionOffset = 1;
constexpr size_t kSourcePortOffset = 2;
constexpr size_t kSourceOffset = 4;
constexpr size_t kDestinationOffset = 20;

// An IPv4 address stands in the last four of the sixteen bytes, after zeros.
void store_ip(std::byte* to, const wire::Address& address) {
  if (address.is_ipv4()) return store_big<4>(to + 12, address.ipv4());
  std::copy(address.bytes.begin(), address.bytes.end(), to);
}

wire::Address load_ip(const std::byte* from, uint64_t ip_version) {
  if (ip_version == 4) return wire::Address::from_ipv4(load_big<4>(from + 12));
  wire::Address address;
  std::copy_n(from, address.bytes.size(), address.bytes.begin());
  return address;
}

}  // namespace

PrivateData encode_ip_header(const IpHeader& header, std::span<const std::byte> rest) {
  PrivateData data(IpHeader::kBytes + rest.size());
  store_big<1>(&data[kIpVersionOffset], (header.destination.is_ipv4() ? 4 : 6) << 4);
  store_big<2>(&data[kSourcePortOffset], header.source.port);
  store_ip(&data[kSourceOffset], header.source.address);
  store_ip(&data[kDestinationOffset], header.destination);
  std::copy(rest.begin(), rest.end(), data.begin() + IpHeader::kBytes);
  return data;
}

std::optional<IpHeader> decode_ip_header(std::span<const std::byte> data) {
  if (data.size() < IpHeader::kBytes || data[0] != std::byte{0}) return std::nullopt;
  const uint64_t ip_version = load_big<1>(&data[kIpVersionOffset]) >> 4;
  if (ip_version != 4 && ip_version != 6) return std::nullopt;
  return IpHeader{.source = {load_ip(&data[kSourceOffset], ip_version),
                             static_cast<uint16_t>(load_big<2>(&data[kSourcePortOffset]))},
                  .destination = load_ip(&data[kDestinationOffset], ip_version)};
}

}  // namespace verbena::cm
