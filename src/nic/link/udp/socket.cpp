#include "nic/link/udp/socket.hpp"

#include <linux/filter.h>
#include <net/if_arp.h>
#include <netinet/udp.h>

#include <cerrno>
#include <iterator>

#include "core/base/random.hpp"
#include "core/wire/framing.hpp"
#include "core/wire/socket_address.hpp"

namespace verbena::nic::link::udp {
namespace {

template <typename T>
bool set_option(const os::Descriptor& socket, int level, int name, const T& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

bool admit_only_this_host(const os::Descriptor& socket) {
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_HATYPE)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARPHRD_LOOPBACK, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  };
  return set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER, sock_fprog{std::size(steps), steps});
}

/// `sharing` is SO_REUSEPORT, for one recipient among a user's sockets, or SO_REUSEADDR, for all members.
Result<os::Descriptor> open_bound_socket(const Gid& gid, const Config& config, int sharing) {
  const bool ipv4 = gid.address.is_ipv4();
  auto opened = os::adopt(socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                          "open a UDP socket");
  if (!opened) return opened;
  const auto buffer = static_cast<int>(config.socket_buffer);
  set_option(*opened, SOL_SOCKET, sharing, 1);
  set_option(*opened, SOL_SOCKET, SO_RCVBUF, buffer);
  set_option(*opened, SOL_SOCKET, SO_SNDBUF, buffer);
  set_option(*opened, ipv4 ? SOL_IP : SOL_IPV6, ipv4 ? IP_RECVTOS : IPV6_RECVTCLASS, 1);
  if (config.offload) set_option(*opened, SOL_UDP, UDP_GRO, 1);
  // RoCEv2 leaves the UDP checksum zero, over IPv6 too: the ICRC takes its place.
  if (!ipv4) set_option(*opened, SOL_UDP, UDP_NO_CHECK6_RX, 1);
  // The kernel itself keeps other hosts from a loopback address.
  if (!config.address && !is_loopback(gid.address) && !admit_only_this_host(*opened))
    return os::system_failure("keep other hosts from a UDP socket");

  const wire::SocketAddress name(gid.address, wire::kRocePort, gid.interface_index);
  if (bind(opened->get(), &name.any, name.size()) == 0) return opened;
  const std::string where = fmt::format("UDP port {} of {}", wire::kRocePort, wire::to_string(gid.address));
  if (errno != EADDRINUSE) return os::system_failure("bind " + where);
  return refuse(EADDRINUSE, "another user or another RoCE stack holds {}; try --address 127.0.0.{}", where,
                gid.address == wire::Address::from_ipv4(kLoopback4.ipv4() + 1) ? 3 : 2);
}

ip_mreqn ipv4_membership(const Gid& gid) {
  return {.imr_multiaddr = {htonl(gid.address.ipv4())}, .imr_ifindex = static_cast<int>(gid.interface_index)};
}

}  // namespace

Result<os::Descriptor> open_unicast_socket(const Gid& gid, const Config& config) {
  auto opened = open_bound_socket(gid, config, SO_REUSEPORT);
  if (!opened) return opened;
  const int loop = config.mode == Mode::kUdp;
  if (gid.address.is_ipv4()) {
    // An unconnected socket that never fragments sends identification 0, which the ICRC covers.
    if (!set_option(*opened, SOL_IP, IP_MTU_DISCOVER, int{IP_PMTUDISC_DO})) {
      return os::system_failure("forbid fragments on a UDP socket");
    }
    set_option(*opened, SOL_IP, IP_MULTICAST_IF, ipv4_membership(gid));
    set_option(*opened, SOL_IP, IP_MULTICAST_LOOP, loop);
  } else {
    set_option(*opened, SOL_IPV6, IPV6_MTU_DISCOVER, int{IPV6_PMTUDISC_DO});
    set_option(*opened, SOL_IPV6, IPV6_MULTICAST_IF, gid.interface_index);
    set_option(*opened, SOL_IPV6, IPV6_MULTICAST_LOOP, loop);
  }
  return opened;
}

Result<os::Descriptor> open_group_socket(const Gid& group, const Config& config) {
  auto opened = open_bound_socket(group, config, SO_REUSEADDR);
  if (!opened) return opened;
  bool joined = false;
  if (group.address.is_ipv4()) {
    set_option(*opened, SOL_IP, IP_MULTICAST_ALL, 0);
    joined = set_option(*opened, SOL_IP, IP_ADD_MEMBERSHIP, ipv4_membership(group));
  } else {
    const ipv6_mreq membership{wire::SocketAddress(group.address, 0).ipv6.sin6_addr, group.interface_index};
    joined = set_option(*opened, SOL_IPV6, IPV6_ADD_MEMBERSHIP, membership);
  }
  if (!joined) return os::system_failure("join the multicast group " + wire::to_string(group.address));
  return opened;
}

uint32_t receive_buffer_bytes(int socket) {
  int bytes = 0;
  socklen_t size = sizeof bytes;
  getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, &size);
  return bytes;
}

bool knows_segmentation(int socket) {
  int segment = 0;
  socklen_t size = sizeof segment;
  return getsockopt(socket, SOL_UDP, UDP_SEGMENT, &segment, &size) == 0;
}

wire::Address carrier_group(const wire::Address& group, bool ipv4) {
  if (group.is_ipv4() == ipv4) return group;
  // ff0e::ffff:a.b.c.d is how RoCE stacks write the IPv4 group a.b.c.d.
  wire::Address other = group;
  store_big<2>(other.bytes.data(), ipv4 ? 0 : 0xff0e);
  if (!ipv4 || other.is_multicast()) return other;
  const uint64_t hash = mix(mix(load_big<8>(&group.bytes[0])) + load_big<8>(&group.bytes[8]));
  return wire::Address::from_ipv4(239U << 24 | (hash & 0xffffff));
}

}  // namespace verbena::nic::link::udp
