// The commands that give an id its addresses: bind, listen, resolve and join.
#include <cerrno>

#include "nic/rdma_cm/answers.hpp"
#include "nic/rdma_cm/service.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::verbs::ucm {
namespace {

constexpr uint32_t kLongestBacklog = 1024;

/// Debian's /etc/hosts gives the host's own name this address, which no interface has.
constexpr wire::Address kHostNameAlias = wire::Address::from_ipv4(0x7f000101);

}  // namespace

std::optional<wire::Address> Service::own_gid_for(const wire::Address& address) const {
  if (gid_index(runtime_.gids(), address)) return address;
  return address == kHostNameAlias ? own_gid_for(link::kLoopback4) : std::nullopt;
}

Result<> Service::bind(Identifier& id, const SocketAddress& address, bool may_listen) {
  if (id.stage != Stage::kIdle) return refuse(EINVAL, "the id is already bound");
  const auto gid = own_gid_for(address.address);
  if (!gid && !address.is_wildcard()) {
    return refuse(EADDRNOTAVAIL, "{} is not one of the device's addresses; ibv_devinfo -v lists them",
                  to_string(address.address));
  }
  id.source = address;
  if (auto bound = ports_.bind(id, may_listen); !bound) {
    id.source = {};
    return bound;
  }
  id.source_gid = gid;
  id.stage = Stage::kBound;
  return {};
}

Result<> Service::listen(Identifier& id, uint32_t backlog) {
  if (id.stage == Stage::kIdle) {
    if (auto bound = bind(id, socket_address(wire::Address::from_ipv4(0), 0), true); !bound) return bound;
  }
  if (id.stage != Stage::kBound) return refuse(EINVAL, "the id already listens, or has resolved an address");
  if (auto reserved = ports_.reserve_for_listening(id); !reserved) return reserved;
  id.backlog = backlog == 0 || backlog > kLongestBacklog ? kLongestBacklog : backlog;
  id.stage = Stage::kListening;
  return {};
}

Result<wire::Address> Service::choose_source_gid(const Identifier& id) const {
  if (id.destination_gid.is_multicast()) {
    if (id.source_gid) return *id.source_gid;
    const auto gids = runtime_.gids();
    if (const auto index = first_gid_like(gids, id.destination_gid)) return gids[*index].address;
  }
  return runtime_.source_for(id.destination_gid).map([&](const wire::Address& routed) {
    return id.source_gid.value_or(routed);
  });
}

Result<> Service::resolve_address(Identifier& id, const std::optional<SocketAddress>& source,
                                  SocketAddress destination) {
  if (id.stage > Stage::kBound) return refuse(EINVAL, "the id listens, or has already resolved an address");
  const SocketAddress local =
      id.stage == Stage::kBound ? id.source : source.value_or(SocketAddress{{}, destination.family});
  if (local.family != destination.family ||
      (!local.is_wildcard() && local.address.is_ipv4() != destination.address.is_ipv4())) {
    return refuse(EINVAL, "the source and the destination are of different address families");
  }
  if (id.stage == Stage::kIdle) {
    if (auto bound = bind(id, local, false); !bound) return bound;
  }
  if (destination.is_wildcard()) {
    // As with sockets, that means this host.
    const wire::Address loopback = destination.address.is_ipv4() ? link::kLoopback4 : link::kLoopback6;
    destination.address = id.source_gid.value_or(runtime_.options().link.address.value_or(loopback));
  }
  id.destination_gid = own_gid_for(destination.address).value_or(destination.address);
  const auto gid = choose_source_gid(id);
  if (!gid) return failure_of(gid);
  id.destination = destination;
  id.source_gid = *gid;
  if (id.source.is_wildcard()) id.source.address = *gid;
  id.stage = Stage::kAddressResolved;
  post(id, EventCode::kAddressResolved);
  return {};
}

Result<> Service::resolve_route(Identifier& id) {
  if (id.stage != Stage::kAddressResolved)
    return refuse(EINVAL, "resolve the address first, and the route once");
  id.stage = Stage::kRouteResolved;
  post(id, EventCode::kRouteResolved);
  return {};
}

Result<uint32_t> Service::join(Identifier& id, uint64_t uid, const SocketAddress& group) {
  if (!id.source_gid || (id.stage != Stage::kBound && id.stage != Stage::kAddressResolved)) {
    return refuse(EINVAL, "bind the id to one of the device's addresses, or resolve an address, first");
  }
  if (!id.is_datagram()) return refuse(EINVAL, "only a datagram id (RDMA_PS_UDP) can join a group");
  if (!group.address.is_multicast()) {
    return refuse(EINVAL, "{} is not a multicast address", to_string(group.address));
  }
  // librdmacm attaches the queue pair when it fetches the event, and that is what joins the links.
  wire::Path path = id.path();
  path.destination = group.address;
  const uint32_t membership = memberships_.add({.owner = id.handle}).handle;
  id.queue->push({.owner = id.handle,
                  .membership = membership,
                  .response = {.uid = uid,
                               .id = membership,
                               .event = static_cast<uint32_t>(EventCode::kMulticastJoin),
                               .param = {.ud = {.qp_num = raw(wire::kMulticastQp),
                                                .qkey = kDatagramQueueKey,
                                                .ah_attr = describe_path(runtime_, path)}}}});
  return membership;
}

Result<uint32_t> Service::leave(EventQueue& queue, uint32_t handle) {
  const Membership* membership = memberships_.find(handle);
  if (membership == nullptr) return refuse(ENOENT, "the id is not in that group");
  if (const auto owner = find(queue, membership->owner); !owner) return failure_of(owner);
  const uint32_t reported = membership->events_reported;
  queue.extract([handle](const QueuedEvent& event) { return event.membership == handle; });
  memberships_.remove(handle);
  return reported;
}

}  // namespace verbena::nic::verbs::ucm
