#include "lib/groups/roce_port.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "core/wire/mtu.hpp"
#include "core/wire/socket_address.hpp"
#include "os/descriptor.hpp"

namespace verbena::lib {
namespace {

constexpr int kAddressableGids = 256;  // An address handle has one byte for the index.

wire::Address kernels_source_for(const wire::Address& destination) {
  // Connecting a datagram socket looks up the route and sends nothing.
  wire::SocketAddress name(destination, 1);
  socklen_t size = sizeof name;
  const os::Descriptor probe(socket(name.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const bool routed =
      connect(probe.get(), &name.any, name.size()) == 0 && getsockname(probe.get(), &name.any, &size) == 0;
  return routed ? name.address() : wire::Address{};
}

// Calls `visit` with each of the device's addresses, as a RocePort without a context.
template <typename Visit>
void for_each_roce_address(ibv_context* context, Visit visit) {
  ibv_device_attr device{};
  if (ibv_query_device(context, &device) != 0) return;
  for (int number = 1; number <= device.phys_port_cnt; ++number) {
    ibv_port_attr port{};
    if (ibv_query_port(context, number, &port) != 0 || port.state != IBV_PORT_ACTIVE) continue;
    for (int index = 0; index < std::min(port.gid_tbl_len, kAddressableGids); ++index) {
      ibv_gid_entry entry{};
      if (ibv_query_gid_ex(context, number, index, &entry, 0) != 0) continue;
      if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) continue;
      visit(RocePort{.number = static_cast<uint8_t>(number),
                     .gid_index = static_cast<uint8_t>(index),
                     .address = std::bit_cast<wire::Address>(entry.gid),
                     .mtu = static_cast<uint16_t>(wire::mtu_bytes(port.active_mtu))});
    }
  }
}

}  // namespace

Result<RocePort> find_roce_port(const wire::Address& destination, const std::string& device) {
  int count = 0;
  const verbs::Owned<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(&count));
  if (!list || count == 0) return verbs::no_device();
  const wire::Address preferred = kernels_source_for(destination);
  RocePort best;
  std::string obstacle = "none has an active RoCEv2 address of that family";
  for (ibv_device* candidate : std::span(list.get(), count)) {
    const std::string name = ibv_get_device_name(candidate);
    if (!device.empty() && device != name) continue;
    verbs::Context context(ibv_open_device(candidate));
    if (!context) {
      obstacle = verbs::cannot("open " + name).value().message;
      continue;
    }
    std::optional<RocePort> better;
    for_each_roce_address(context.get(), [&](RocePort port) {
      const bool is_first = !best.context && !better && port.address.is_ipv4() == destination.is_ipv4();
      if (is_first || port.address == preferred) better = std::move(port);
    });
    if (!better) continue;
    best = std::move(*better);
    best.context = std::move(context);
  }
  if (best.context) return best;
  return refuse(ENODEV, "no RDMA device{} reaches {}: {}", device.empty() ? "" : " named " + device,
                wire::to_string(destination), obstacle);
}

}  // namespace verbena::lib
