#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>

#include "sim/model/topology.hpp"

namespace verbena::hosted::kernel {

/// What a local socket stands for. It is kept as the socket's priority, so it lasts over dup, fork and exec.
enum class Disguise : uint8_t { kNone, kInternet = 4, kInternetAfterReset = 5, kNetlink = 6 };

Disguise disguise_of(int descriptor);
void set_disguise(int descriptor, Disguise disguise);
inline bool is_internet(Disguise disguise) {
  return disguise != Disguise::kNone && disguise != Disguise::kNetlink;
}
int socket_type(int descriptor);

/// The abstract name of a local socket that stands for an IPv4 one.
struct SocketName {
  sa_family_t family = AF_UNIX;
  std::array<char, 6> prefix{'\0', 'v', 'e', 'r', 'b', 's'};
  uint64_t run = 0;
  uint32_t host = 0;
  uint32_t address = 0;  ///< In host order, like the port. INADDR_ANY, the host's own, or one in 127/8.
  uint32_t port = 0;
  int32_t type = 0;

  sockaddr_in to_internet() const;
};

inline bool is_loopback(uint32_t address) { return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET; }

std::optional<SocketName> own_name(int descriptor);
std::optional<SocketName> peer_name(int descriptor);
/// Where a socket of this host finds `address`. Nothing if no host has it.
std::optional<SocketName> name_for(const sockaddr_in& address, int type);
/// Port 0 picks a free one.
long bind_name(int descriptor, SocketName name);
/// Binds a socket that has no name yet, as Linux does before it sends to `destination`.
long bind_for(int descriptor, const SocketName& destination);

/// As much as fits, as accept and getsockname do it.
void copy_out(const void* value, socklen_t size, void* to, socklen_t* room);

}  // namespace verbena::hosted::kernel
