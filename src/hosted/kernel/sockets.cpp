#include "hosted/kernel/sockets.hpp"

#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <cstring>

#include "hosted/kernel/identity.hpp"
#include "hosted/kernel/interfaces.hpp"
#include "hosted/kernel/socket_names.hpp"
#include "hosted/kernel/waits.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

long open_disguised(int type, Disguise disguise) {
  const long descriptor = real(SYS_socket, AF_UNIX, type, 0);
  if (descriptor >= 0) set_disguise(static_cast<int>(descriptor), disguise);
  return descriptor;
}

/// It is connected to itself, and its answers are written as the questions come.
long open_netlink(int flags) {
  const long descriptor = open_disguised(SOCK_DGRAM | flags, Disguise::kNetlink);
  sockaddr_un name{AF_UNIX};
  socklen_t size = sizeof name;
  real(SYS_bind, descriptor, &name, sizeof name.sun_family);
  real(SYS_getsockname, descriptor, &name, &size);
  real(SYS_connect, descriptor, &name, size);
  return descriptor;
}

long open_socket(int domain, int type, int protocol) {
  const int kind = type & ~kSocketFlags;
  if (domain == AF_UNIX) return real(SYS_socket, domain, type, protocol);
  if (domain == AF_NETLINK)
    return protocol == NETLINK_ROUTE ? open_netlink(type & kSocketFlags) : -EPROTONOSUPPORT;
  if (domain != AF_INET) return -EAFNOSUPPORT;
  const bool is_known = (kind == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) ||
                        (kind == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP));
  return is_known ? open_disguised(type, Disguise::kInternet) : -EPROTONOSUPPORT;
}

const sockaddr_in* internet_address(const void* address, socklen_t size) {
  const auto* given = static_cast<const sockaddr_in*>(address);
  return size >= sizeof *given && given->sin_family == AF_INET ? given : nullptr;
}

long bind_socket(int descriptor, const sockaddr_in* address) {
  if (address == nullptr) return -EAFNOSUPPORT;
  const auto name = name_for(*address, socket_type(descriptor));
  return name && name->host == own_entry().host ? bind_name(descriptor, *name) : -EADDRNOTAVAIL;
}

/// Tries the socket that is bound to the very address, and then the one that is bound to any.
template <typename Attempt>
long reach(int descriptor, const sockaddr_in* address, Attempt attempt) {
  if (address == nullptr) return -EAFNOSUPPORT;
  auto name = name_for(*address, socket_type(descriptor));
  if (!name) return -ENETUNREACH;
  if (name->address == INADDR_ANY) name->address = INADDR_LOOPBACK;
  if (const long failure = bind_for(descriptor, *name)) return failure;
  const long result = attempt(*name);
  name->address = INADDR_ANY;
  return result == -ECONNREFUSED ? attempt(*name) : result;
}

long connect_internet(int descriptor, const sockaddr_in* address) {
  const long result = reach(descriptor, address, [&](const SocketName& name) {
    return wait_on(descriptor, POLLOUT, true,
                   [&] { return real(SYS_connect, descriptor, &name, sizeof name); });
  });
  // Programs connect a datagram socket to anything, to learn their own address.
  return result == -ECONNREFUSED && socket_type(descriptor) == SOCK_DGRAM ? 0 : result;
}

/// A daemon outside the run answers in real time, and may ask a real network.
long connect_locally(const Call& call) {
  const long result = wait_on(call.at(0), POLLOUT, true, [&] { return call.forward(); });
  ucred peer{};
  socklen_t size = sizeof peer;
  if (result != 0 || real(SYS_getsockopt, call.at(0), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
    return result;
  if (socket_type(call.at(0)) == SOCK_DGRAM || find_process(peer.pid) != nullptr) return 0;
  real(SYS_shutdown, call.at(0), SHUT_RDWR);
  return -ECONNREFUSED;
}

/// An end that is bound to any address has, once connected, the one by which `other` reaches it.
void tell_address(SocketName name, const std::optional<SocketName>& other, void* to, socklen_t* room) {
  if (name.address == INADDR_ANY && other) {
    name.address = is_loopback(other->address) ? INADDR_LOOPBACK : sim::ipv4_of(name.host);
  }
  const sockaddr_in address = name.to_internet();
  copy_out(&address, sizeof address, to, room);
}

void tell_netlink_address(pid_t id, void* to, socklen_t* room) {
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_pid = static_cast<uint32_t>(id)};
  copy_out(&address, sizeof address, to, room);
}

long tell_peer(int descriptor, void* to, socklen_t* room) {
  const auto peer = peer_name(descriptor);
  if (peer) tell_address(*peer, own_name(descriptor), to, room);
  return peer ? 0 : -ENOTCONN;
}

long accept_connection(Call& call, bool is_disguised) {
  const auto [address, room] = std::pair(call.at<void*>(1), call.at<socklen_t*>(2));
  if (is_disguised) call.arguments[1] = call.arguments[2] = 0;
  const long result = wait_on(call.at(0), POLLIN, true, [&] { return call.forward(); });
  if (result < 0 || !is_disguised) return result;
  set_disguise(static_cast<int>(result), Disguise::kInternet);
  tell_peer(static_cast<int>(result), address, room);
  return result;
}

long listen_on(int descriptor) {
  const long failure = bind_for(descriptor, *name_for({.sin_family = AF_INET}, SOCK_STREAM));
  // TCP would try again while the queue is full, but a local socket refuses.
  return failure != 0 ? failure : real(SYS_listen, descriptor, SOMAXCONN);
}

/// The options of IP and TCP are taken and have no effect.
long get_option(const Call& call, Disguise disguise) {
  int value = 0;
  if (call.at(1) == SOL_SOCKET && call.at(2) == SO_DOMAIN) {
    value = is_internet(disguise) ? AF_INET : AF_NETLINK;
  } else if (call.at(1) == SOL_SOCKET && call.at(2) != SO_PRIORITY) {
    return call.forward();
  } else if (call.at(1) == IPPROTO_TCP && call.at(2) == TCP_MAXSEG) {
    value = static_cast<int>(exchange().mtu);
  }
  copy_out(&value, sizeof value, call.at<void*>(3), call.at<socklen_t*>(4));
  return 0;
}

long set_option(const Call& call) {
  const int option = call.at(2);
  const bool has_effect =
      option == SO_RCVTIMEO || option == SO_SNDTIMEO || option == SO_SNDBUF || option == SO_RCVBUF;
  return call.at(1) == SOL_SOCKET && has_effect ? call.forward() : 0;
}

long byte_count(const msghdr& message) {
  size_t bytes = 0;
  for (const iovec& buffer : std::span(message.msg_iov, message.msg_iovlen)) bytes += buffer.iov_len;
  return static_cast<long>(bytes);
}

/// One that nobody takes is lost, without an error.
long send_datagram(int descriptor, const msghdr& given, int flags) {
  msghdr message{.msg_iov = given.msg_iov, .msg_iovlen = given.msg_iovlen};
  const auto send_to = [&](SocketName name) {
    message.msg_name = &name;
    message.msg_namelen = sizeof name;
    return real(SYS_sendmsg, descriptor, &message, flags);
  };
  const long result = given.msg_name == nullptr
                          ? real(SYS_sendmsg, descriptor, &message, flags)
                          : reach(descriptor, internet_address(given.msg_name, given.msg_namelen), send_to);
  return result == -ECONNREFUSED || result == -ENOTCONN || result == -EAGAIN ? byte_count(given) : result;
}

/// TCP learns that the other end has closed only from the answer to its next write.
long send_on_stream(int descriptor, const msghdr& given, int flags, Disguise disguise) {
  const msghdr message{.msg_iov = given.msg_iov, .msg_iovlen = given.msg_iovlen};
  const long result =
      real(SYS_sendmsg, descriptor, &message, flags | (disguise == Disguise::kInternet ? MSG_NOSIGNAL : 0));
  if (result != -EPIPE || disguise != Disguise::kInternet) return result;
  set_disguise(descriptor, Disguise::kInternetAfterReset);
  return byte_count(given);
}

Outcome handle_disguised(Call& call, Disguise disguise) {
  const int descriptor = call.at(0);
  const bool internet = is_internet(disguise);
  const auto address = [&] { return internet_address(call.at<void*>(1), call.at<socklen_t>(2)); };
  switch (call.number) {
    case SYS_bind: return internet ? bind_socket(descriptor, address()) : 0;
    case SYS_connect: return internet ? connect_internet(descriptor, address()) : 0;
    case SYS_listen: return listen_on(descriptor);
    case SYS_getpeername: return tell_peer(descriptor, call.at<void*>(1), call.at<socklen_t*>(2));
    case SYS_getsockopt: return get_option(call, disguise);
    case SYS_setsockopt: return set_option(call);
    default: break;
  }
  if (internet) {
    tell_address(own_name(descriptor).value_or(SocketName{}), peer_name(descriptor), call.at<void*>(1),
                 call.at<socklen_t*>(2));
  } else {
    tell_netlink_address(id_of(own_entry()), call.at<void*>(1), call.at<socklen_t*>(2));
  }
  return 0;
}

}  // namespace

long send_on_socket(int descriptor, msghdr& message, int flags) {
  const Disguise disguise = disguise_of(descriptor);
  if (disguise == Disguise::kNone) return real(SYS_sendmsg, descriptor, &message, flags);
  if (disguise == Disguise::kNetlink) {
    if (message.msg_iovlen > 0) answer_netlink(descriptor, message.msg_iov[0]);
    return byte_count(message);
  }
  return socket_type(descriptor) == SOCK_DGRAM ? send_datagram(descriptor, message, flags)
                                               : send_on_stream(descriptor, message, flags, disguise);
}

long receive_on_socket(int descriptor, msghdr& message, int flags) {
  const Disguise disguise = disguise_of(descriptor);
  if (disguise == Disguise::kNone) return real(SYS_recvmsg, descriptor, &message, flags);
  if ((flags & MSG_ERRQUEUE) != 0) return -EAGAIN;
  SocketName sender;
  msghdr local{.msg_name = &sender,
               .msg_namelen = sizeof sender,
               .msg_iov = message.msg_iov,
               .msg_iovlen = message.msg_iovlen};
  const long result = real(SYS_recvmsg, descriptor, &local, flags);
  if (result < 0) return result;
  message.msg_flags = local.msg_flags;
  message.msg_controllen = 0;
  if (is_internet(disguise)) {
    tell_address(sender, own_name(descriptor), message.msg_name, &message.msg_namelen);
  } else {
    tell_netlink_address(0, message.msg_name, &message.msg_namelen);
  }
  return result;
}

Outcome handle_socket_call(Call& call) {
  switch (call.number) {
    case SYS_socket: return open_socket(call.at(0), call.at(1), call.at(2));
    case SYS_ioctl: return answer_interface_request(call.at<unsigned>(1), call.at<void*>(2));
    case SYS_accept:
    case SYS_accept4: return accept_connection(call, disguise_of(call.at(0)) != Disguise::kNone);
    case SYS_shutdown: note_change(); return call.forward();
    case SYS_connect:
      note_change();
      if (disguise_of(call.at(0)) == Disguise::kNone) return connect_locally(call);
      break;
    case SYS_bind:
    case SYS_listen:
    case SYS_getsockname:
    case SYS_getpeername:
    case SYS_getsockopt:
    case SYS_setsockopt: break;
    default: return std::nullopt;
  }
  const Disguise disguise = disguise_of(call.at(0));
  return disguise != Disguise::kNone ? handle_disguised(call, disguise) : call.forward();
}

}  // namespace verbena::hosted::kernel
