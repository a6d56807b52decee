#include "hosted/kernel/interfaces.hpp"

#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>

#include <cstring>

#include "hosted/kernel/identity.hpp"

namespace verbena::hosted::kernel {
namespace {

constexpr uint8_t kPrefixBits = 8;
constexpr uint32_t kNetworkMask = 0xff000000;
/// Between a RoCE MTU and that of an interface which carries it.
constexpr uint32_t kRoceHeaderRoom = 104;

struct Interface {
  int index;
  std::string_view name;
  uint16_t type;
  unsigned flags;
  uint32_t mtu;
  uint32_t address;  ///< In host order.

  std::array<uint8_t, 6> hardware_address() const {
    if (type == ARPHRD_LOOPBACK) return {};
    return {2, 0, 0, 0, static_cast<uint8_t>(address >> 16), static_cast<uint8_t>(address >> 8)};
  }
};

std::array<Interface, 2> host_interfaces() {
  constexpr unsigned kUp = IFF_UP | IFF_RUNNING;
  return {{{1, "lo", ARPHRD_LOOPBACK, kUp | IFF_LOOPBACK, 65536, INADDR_LOOPBACK},
           {2, "eth0", ARPHRD_ETHER, kUp | IFF_BROADCAST | IFF_MULTICAST, exchange().mtu + kRoceHeaderRoom,
            sim::ipv4_of(own_entry().host)}}};
}

/// The messages that answer one netlink request.
class NetlinkAnswer {
 public:
  NetlinkAnswer(const nlmsghdr& request, uint16_t flags) : sequence_(request.nlmsg_seq), flags_(flags) {}

  template <typename Body>
  void begin(uint16_t type, const Body& body) {
    last_ = bytes_.size();
    const nlmsghdr header{0, type, flags_, sequence_, static_cast<uint32_t>(id_of(own_entry()))};
    append(&header, sizeof header);
    append(&body, sizeof body);
  }
  template <typename Value>
  void add(uint16_t type, const Value& value) {
    add(type, &value, sizeof value);
  }
  void add_name(uint16_t type, std::string_view name) { add(type, name.data(), name.size() + 1); }
  void send(int descriptor) const { real(SYS_write, descriptor, bytes_.data(), bytes_.size()); }

 private:
  void add(uint16_t type, const void* value, size_t size) {
    const rtattr header{static_cast<uint16_t>(RTA_LENGTH(size)), type};
    append(&header, sizeof header);
    append(value, size);
  }
  void append(const void* value, size_t size) {
    bytes_.append(static_cast<const char*>(value), size);
    bytes_.resize(NLMSG_ALIGN(bytes_.size()));
    const auto length = static_cast<uint32_t>(bytes_.size() - last_);
    std::memcpy(&bytes_[last_], &length, sizeof length);
  }

  uint32_t sequence_;
  uint16_t flags_;
  std::string bytes_;
  size_t last_ = 0;
};

void describe_interface(NetlinkAnswer& answer, uint16_t question, const Interface& one) {
  const uint8_t scope = one.type == ARPHRD_LOOPBACK ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE;
  if (question == RTM_GETLINK) {
    answer.begin(RTM_NEWLINK,
                 ifinfomsg{.ifi_type = one.type, .ifi_index = one.index, .ifi_flags = one.flags});
    answer.add_name(IFLA_IFNAME, one.name);
    answer.add(IFLA_MTU, one.mtu);
    answer.add(IFLA_ADDRESS, one.hardware_address());
  } else if (question == RTM_GETADDR) {
    answer.begin(RTM_NEWADDR,
                 ifaddrmsg{AF_INET, kPrefixBits, IFA_F_PERMANENT, scope, static_cast<uint32_t>(one.index)});
    answer.add(IFA_ADDRESS, htonl(one.address));
    answer.add(IFA_LOCAL, htonl(one.address));
    answer.add_name(IFA_LABEL, one.name);
  } else if (question == RTM_GETROUTE) {
    answer.begin(RTM_NEWROUTE, rtmsg{AF_INET, kPrefixBits, 0, 0, RT_TABLE_MAIN, RTPROT_KERNEL, RT_SCOPE_LINK,
                                     RTN_UNICAST, 0});
    answer.add(RTA_DST, htonl(one.address & kNetworkMask));
    answer.add(RTA_PREFSRC, htonl(one.address));
    answer.add(RTA_OIF, one.index);
  }
}

/// Of a request for one route.
std::optional<uint32_t> asked_destination(const nlmsghdr& question) {
  const auto* route = static_cast<const rtmsg*>(NLMSG_DATA(&question));
  if (question.nlmsg_len < NLMSG_LENGTH(sizeof *route) || route->rtm_family != AF_INET) return std::nullopt;
  auto left = static_cast<int>(RTM_PAYLOAD(&question));
  for (const rtattr* item = RTM_RTA(route); RTA_OK(item, left); item = RTA_NEXT(item, left)) {
    if (item->rta_type == RTA_DST && RTA_PAYLOAD(item) == sizeof(uint32_t))
      return ntohl(*static_cast<const uint32_t*>(RTA_DATA(item)));
  }
  return std::nullopt;
}

/// Open MPI 5 asks this way whether it can reach a peer. Gives 0 or a negative errno.
int send_route(int descriptor, const nlmsghdr& question) {
  const std::optional<uint32_t> destination = asked_destination(question);
  const auto interfaces = host_interfaces();
  const auto way = std::ranges::find_if(interfaces, [&](const Interface& one) {
    return destination && ((one.address ^ *destination) & kNetworkMask) == 0;
  });
  if (!destination || way == interfaces.end()) return -ENETUNREACH;
  const bool is_local = way->type == ARPHRD_LOOPBACK || way->address == *destination;
  NetlinkAnswer answer(question, 0);
  answer.begin(RTM_NEWROUTE, rtmsg{AF_INET, 32, 0, 0, RT_TABLE_MAIN, RTPROT_UNSPEC, RT_SCOPE_UNIVERSE,
                                   static_cast<uint8_t>(is_local ? RTN_LOCAL : RTN_UNICAST), RTM_F_CLONED});
  answer.add(RTA_DST, htonl(*destination));
  answer.add(RTA_PREFSRC, htonl(way->address));
  answer.add(RTA_OIF, is_local ? interfaces.front().index : way->index);
  answer.send(descriptor);
  return 0;
}

void put_address(sockaddr& to, uint32_t address) {
  const sockaddr_in internet{.sin_family = AF_INET, .sin_addr = {htonl(address)}};
  std::memcpy(&to, &internet, sizeof internet);
}

void put_name(ifreq& request, const Interface& one) {
  std::memcpy(request.ifr_name, one.name.data(), one.name.size() + 1);
}

long list_interfaces(ifconf& list) {
  size_t count = 0;
  for (const Interface& one : host_interfaces()) {
    if (list.ifc_req != nullptr) {
      if ((count + 1) * sizeof(ifreq) > static_cast<size_t>(list.ifc_len)) break;
      put_name(list.ifc_req[count] = {}, one);
      put_address(list.ifc_req[count].ifr_addr, one.address);
    }
    ++count;
  }
  list.ifc_len = static_cast<int>(count * sizeof(ifreq));
  return 0;
}

long describe_interface(unsigned question, ifreq& request, const Interface& one) {
  switch (question) {
    case SIOCGIFNAME: put_name(request, one); break;
    case SIOCGIFINDEX: request.ifr_ifindex = one.index; break;
    case SIOCGIFFLAGS: request.ifr_flags = static_cast<short>(one.flags); break;
    case SIOCGIFMTU: request.ifr_mtu = static_cast<int>(one.mtu); break;
    case SIOCGIFADDR: put_address(request.ifr_addr, one.address); break;
    case SIOCGIFNETMASK: put_address(request.ifr_netmask, kNetworkMask); break;
    case SIOCGIFBRDADDR: put_address(request.ifr_broadaddr, one.address | ~kNetworkMask); break;
    case SIOCGIFHWADDR:
      request.ifr_hwaddr = {one.type};
      std::ranges::copy(one.hardware_address(), request.ifr_hwaddr.sa_data);
      break;
    default: return -EOPNOTSUPP;
  }
  return 0;
}

}  // namespace

void answer_netlink(int descriptor, const iovec& request) {
  if (request.iov_len < sizeof(nlmsghdr)) return;
  const auto& question = *static_cast<const nlmsghdr*>(request.iov_base);
  if (question.nlmsg_len > request.iov_len) return;
  if ((question.nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP && question.nlmsg_type % 4 == RTM_GETLINK % 4) {
    NetlinkAnswer list(question, NLM_F_MULTI);
    for (const Interface& one : host_interfaces()) describe_interface(list, question.nlmsg_type, one);
    list.begin(NLMSG_DONE, 0);
    return list.send(descriptor);
  }
  const int error = question.nlmsg_type == RTM_GETROUTE ? send_route(descriptor, question) : -EOPNOTSUPP;
  if (error == 0 && (question.nlmsg_flags & NLM_F_ACK) == 0) return;
  NetlinkAnswer verdict(question, 0);
  verdict.begin(NLMSG_ERROR, nlmsgerr{error, question});
  verdict.send(descriptor);
}

Outcome answer_interface_request(unsigned request, void* argument) {
  constexpr unsigned kLastInterfaceRequest = 0x89ff;
  if (request < SIOCADDRT || request > kLastInterfaceRequest) return std::nullopt;
  if (request == SIOCGIFCONF) return list_interfaces(*static_cast<ifconf*>(argument));
  auto& asked = *static_cast<ifreq*>(argument);
  for (const Interface& one : host_interfaces()) {
    if (request == SIOCGIFNAME ? asked.ifr_ifindex == one.index : one.name == asked.ifr_name) {
      return describe_interface(request, asked, one);
    }
  }
  return -ENODEV;
}

}  // namespace verbena::hosted::kernel
