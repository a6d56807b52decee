#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/cm/message.hpp"

// How IP addresses and ports ride on CM requests (IBA annex A11).
namespace verbena::cm {

struct Endpoint {
  wire::Address address;
  uint16_t port = 0;
};

/// `space` is an rdma_port_space: 0x0106 for TCP's ports, 0x0111 for UDP's.
constexpr uint64_t service_id(uint16_t space, uint16_t port) { return uint64_t{space} << 16 | port; }

/// Leads the private data of a request.
struct IpHeader {
  static constexpr size_t kBytes = 36;

  Endpoint source;
  wire::Address destination;  ///< Of the same family as the source.
};

/// The header, then the program's own private data.
PrivateData encode_ip_header(const IpHeader& header, std::span<const std::byte> rest);
/// Nothing if the data is too short, or of a version that we do not know.
std::optional<IpHeader> decode_ip_header(std::span<const std::byte> data);

}  // namespace verbena::cm
