#pragma once

#include "nic/link/addresses.hpp"

namespace verbena::nic::link {

/// Whether a packet to another host would leave at once. If not, the kernel has been set to ask the link for
/// the destination or its gateway. The error says that there is no route. It sends one empty datagram.
Result<bool> knows_next_hop(const Gid& source, const wire::Address& destination);

}  // namespace verbena::nic::link
