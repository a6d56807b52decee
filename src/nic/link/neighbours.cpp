#include "nic/link/neighbours.hpp"

#include <linux/net_tstamp.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "core/wire/socket_address.hpp"
#include "os/descriptor.hpp"
#include "os/uncancellable.hpp"

namespace verbena::nic::link {

// The kernel stamps a datagram as it hands it to an interface, and holds it back while it has no neighbour.
// That answers for every kind of route and interface, with no need to read their tables.
Result<bool> knows_next_hop(const Gid& source, const wire::Address& destination) {
  constexpr uint16_t kDiscardPort = 9;
  constexpr int kStampAtInterface =
      SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_TSONLY;
  const os::Uncancellable uncancellable;
  const wire::SocketAddress from(source.address, 0, source.interface_index);
  const wire::SocketAddress to(destination, kDiscardPort, source.interface_index);
  const auto probe = os::adopt(socket(from.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                               "open a UDP socket");
  // Where we cannot tell, the connection's own time-out will.
  if (!probe || bind(probe->get(), &from.any, from.size()) != 0) return true;
  if (connect(probe->get(), &to.any, to.size()) != 0) {
    const int code = errno;
    return refuse(code, "there is no route to {}: {}", wire::to_string(destination), std::strerror(code));
  }
  if (setsockopt(probe->get(), SOL_SOCKET, SO_TIMESTAMPING, &kStampAtInterface, sizeof(int)) != 0 ||
      send(probe->get(), "", 0, 0) != 0) {
    return true;
  }
  pollfd stamp{.fd = probe->get()};
  return poll(&stamp, 1, 0) == 1;
}

}  // namespace verbena::nic::link
