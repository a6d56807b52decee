#pragma once

#include <sys/socket.h>

#include "hosted/kernel/call.hpp"

// TCP, UDP and netlink sockets are really local ones. So each host has ports and addresses of its own without
// a namespace, no timer of Linux's plays a part, and there is no way out to a real network.
namespace verbena::hosted::kernel {

/// Neither blocks. They take any socket.
long send_on_socket(int descriptor, msghdr& message, int flags);
long receive_on_socket(int descriptor, msghdr& message, int flags);

}  // namespace verbena::hosted::kernel
