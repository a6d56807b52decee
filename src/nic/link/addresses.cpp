#include "nic/link/addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>

#include "core/wire/framing.hpp"
#include "core/wire/socket_address.hpp"
#include "os/descriptor.hpp"

namespace verbena::nic::link {
namespace {

constexpr uint32_t kLargestMtu = 4096;
constexpr uint32_t kSmallestMtu = 256;

const Gid* find_gid(std::span<const Gid> gids, const wire::Address& address) {
  const auto found = std::ranges::find(gids, address, &Gid::address);
  return found == gids.end() ? nullptr : &*found;
}

Result<std::vector<Gid>> list_host_addresses() {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return os::system_failure("list the network interfaces");
  std::vector<Gid> found;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    const auto address = wire::address_of(*entry->ifa_addr);
    if (address && !find_gid(found, *address)) found.push_back({*address, if_nametoindex(entry->ifa_name)});
  }
  freeifaddrs(list);
  return found;
}

uint32_t roce_mtu_of(const Gid& gid) {
  ifreq request{};
  const os::Descriptor probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (if_indextoname(gid.interface_index, request.ifr_name) == nullptr ||
      ioctl(probe.get(), SIOCGIFMTU, &request) != 0) {
    return kLargestMtu;
  }
  // For IPv4 that is 96 B, as Linux reckons. With more, its requests would name an MTU that we refuse.
  const uint32_t longest =
      std::ranges::max(wire::kOpcodeTable, {}, &wire::OpcodeInfo::header_bytes).header_bytes;
  const uint32_t headers = wire::envelope_bytes(gid.address) + longest + wire::kIcrcBytes;
  uint32_t mtu = kLargestMtu;
  while (mtu > kSmallestMtu && mtu + headers > static_cast<uint32_t>(request.ifr_mtu)) mtu /= 2;
  return mtu;
}

}  // namespace

Result<Addresses> Addresses::discover(const std::optional<wire::Address>& chosen) {
  auto host = list_host_addresses();
  if (!host) return failure_of(host);
  Addresses addresses;
  addresses.host_ = std::move(*host);
  addresses.chosen_ = chosen.has_value();

  const wire::Address first = chosen.value_or(kLoopback4);
  if (!addresses.is_local(first)) {
    return refuse(EADDRNOTAVAIL, "no interface that is up has the address {}; `ip address` lists them",
                  wire::to_string(first));
  }
  const Gid* known = find_gid(addresses.host_, first);
  addresses.gids_.assign(kPrimaryGids, known != nullptr ? *known : Gid{first, if_nametoindex("lo")});
  for (const Gid& gid : addresses.host_) {
    if (!chosen && gid.address != first) addresses.gids_.push_back(gid);
  }
  addresses.mtu_ = roce_mtu_of(addresses.gids_.front());
  return addresses;
}

bool Addresses::is_on_interface(const wire::Address& address) const {
  return find_gid(host_, address) != nullptr;
}

bool Addresses::is_local(const wire::Address& address) const {
  return is_loopback(address) || is_on_interface(address);
}

Result<wire::Address> Addresses::source_for(const wire::Address& destination) const {
  const wire::Address& first = gids_.front().address;
  if (find_gid(gids_, destination) != nullptr) return destination;
  if (!chosen_ && !destination.is_multicast() && !is_local(destination)) {
    return refuse(ENETUNREACH, "{} is another host; give --address with this host's address to reach it",
                  wire::to_string(destination));
  }
  if (destination.is_multicast()) return first;
  if (destination.is_ipv4() != first.is_ipv4()) {
    return refuse(ENETUNREACH, "{} cannot be reached from {}: one is IPv4 and the other IPv6",
                  wire::to_string(destination), wire::to_string(first));
  }
  if (is_loopback(first) && !is_local(destination)) {
    return refuse(ENETUNREACH, "{} cannot be reached from the loopback address {}; give another --address",
                  wire::to_string(destination), wire::to_string(first));
  }
  return first;
}

}  // namespace verbena::nic::link
