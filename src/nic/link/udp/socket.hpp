#pragma once

#include <cstdint>

#include "core/base/result.hpp"
#include "nic/link/addresses.hpp"
#include "nic/link/config.hpp"
#include "os/descriptor.hpp"

// Opens the sockets of the UDP link. All are non-blocking, and bound to port 4791.
namespace verbena::nic::link::udp {

/// At one of this host's addresses, shared with this user's other processes. Unless the address is the one
/// in `config`, the kernel drops whatever does not come from this host.
Result<os::Descriptor> open_unicast_socket(const Gid& gid, const Config& config);

/// A member of a multicast group on one interface.
Result<os::Descriptor> open_group_socket(const Gid& group, const Config& config);

/// What the kernel lets wait at a socket, counting its own overhead.
uint32_t receive_buffer_bytes(int socket);

/// Whether the kernel knows UDP segmentation offload. A device may still refuse it.
bool knows_segmentation(int socket);

/// The IP group that carries a multicast GID for a port whose addresses are IPv4, or IPv6. Programs choose
/// such GIDs without regard to the port's family.
wire::Address carrier_group(const wire::Address& group, bool ipv4);

}  // namespace verbena::nic::link::udp
