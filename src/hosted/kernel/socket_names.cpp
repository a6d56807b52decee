#include "hosted/kernel/socket_names.hpp"

#include <cstring>

#include "hosted/kernel/process.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr uint32_t kFirstEphemeralPort = 32768;
constexpr uint32_t kEphemeralPorts = 28232;

int socket_option(int descriptor, int option) {
  int value = 0;
  socklen_t size = sizeof value;
  real(SYS_getsockopt, descriptor, SOL_SOCKET, option, &value, &size);
  return value;
}

std::optional<SocketName> ask_for_name(long call, int descriptor) {
  SocketName name;
  socklen_t size = sizeof name;
  return real(call, descriptor, &name, &size) == 0 && size == sizeof name ? std::optional(name)
                                                                          : std::nullopt;
}

}  // namespace

Disguise disguise_of(int descriptor) {
  const int priority = socket_option(descriptor, SO_PRIORITY);
  return priority >= static_cast<int>(Disguise::kInternet) ? static_cast<Disguise>(priority)
                                                           : Disguise::kNone;
}

void set_disguise(int descriptor, Disguise disguise) {
  const int priority = static_cast<int>(disguise);
  real(SYS_setsockopt, descriptor, SOL_SOCKET, SO_PRIORITY, &priority, sizeof priority);
}

int socket_type(int descriptor) { return socket_option(descriptor, SO_TYPE); }

sockaddr_in SocketName::to_internet() const {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(address)}};
}

std::optional<SocketName> own_name(int descriptor) { return ask_for_name(SYS_getsockname, descriptor); }
std::optional<SocketName> peer_name(int descriptor) { return ask_for_name(SYS_getpeername, descriptor); }

std::optional<SocketName> name_for(const sockaddr_in& address, int type) {
  SocketName name{.run = exchange().run,
                  .host = own_entry().host,
                  .address = ntohl(address.sin_addr.s_addr),
                  .port = ntohs(address.sin_port),
                  .type = type};
  if (name.address == INADDR_ANY || is_loopback(name.address)) return name;
  name.host = sim::node_of(wire::Address::from_ipv4(name.address));
  return exchange().is_host[name.host] && sim::ipv4_of(name.host) == name.address ? std::optional(name)
                                                                                  : std::nullopt;
}

long bind_name(int descriptor, SocketName name) {
  if (name.port != 0) return real(SYS_bind, descriptor, &name, sizeof name);
  long result = -EADDRINUSE;
  for (uint32_t tries = 0; tries < kEphemeralPorts && result == -EADDRINUSE; ++tries) {
    name.port = kFirstEphemeralPort + exchange().ports_chosen++ % kEphemeralPorts;
    result = real(SYS_bind, descriptor, &name, sizeof name);
  }
  return result;
}

long bind_for(int descriptor, const SocketName& destination) {
  if (own_name(descriptor)) return 0;
  SocketName name = destination;
  name.host = own_entry().host;
  name.port = 0;
  if (name.address != INADDR_ANY)
    name.address = is_loopback(name.address) ? INADDR_LOOPBACK : sim::ipv4_of(name.host);
  return bind_name(descriptor, name);
}

void copy_out(const void* value, socklen_t size, void* to, socklen_t* room) {
  if (to == nullptr || room == nullptr) return;
  std::memcpy(to, value, std::min(size, *room));
  *room = size;
}

}  // namespace verbena::hosted::kernel
