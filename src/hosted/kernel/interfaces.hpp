#pragma once

#include <sys/uio.h>

#include "hosted/kernel/call.hpp"

// A host has two interfaces: lo, and eth0 with the host's address in the fabric.
namespace verbena::hosted::kernel {

/// Writes the answer to a request for links, addresses or routes into the socket.
void answer_netlink(int descriptor, const iovec& request);
/// The same questions, asked with ioctl.
Outcome answer_interface_request(unsigned request, void* argument);

}  // namespace verbena::hosted::kernel
