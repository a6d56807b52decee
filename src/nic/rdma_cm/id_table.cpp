#include "nic/rdma_cm/id_table.hpp"

#include <cerrno>

#include "nic/rdma_cm/answers.hpp"

#include "os/reserve.hpp"

namespace verbena::nic::rdma_cm {
namespace {

Result<ibv_qp_type> queue_pair_type_for(const rdma_ucm_create_id& command) {
  switch (command.ps) {
    case RDMA_PS_TCP: return IBV_QPT_RC;
    case RDMA_PS_UDP:
    case RDMA_PS_IPOIB: return IBV_QPT_UD;
    case RDMA_PS_IB:
      if (command.qp_type >= IBV_QPT_RC && command.qp_type <= IBV_QPT_UD) return ibv_qp_type(command.qp_type);
      return refuse(EOPNOTSUPP, "queue-pair type {} is not RC, UC or UD", command.qp_type);
    default: return refuse(EINVAL, "{:#x} is not a port space", command.ps);
  }
}

}  // namespace

Result<Identifier*> IdTable::create(EventQueue& queue, const rdma_ucm_create_id& command) {
  const os::WithoutReserve refusable;
  return queue_pair_type_for(command).map([&](ibv_qp_type type) {
    return &ids_.add(
        {.uid = command.uid, .queue = &queue, .port_space = command.ps, .queue_pair_type = type});
  });
}

Result<Identifier*> IdTable::find(const EventQueue& queue, uint32_t handle) const {
  Identifier* id = ids_.find(handle);
  if (id == nullptr) return refuse(ENOENT, "there is no id {}: it was destroyed", handle);
  if (id->queue != &queue) return refuse(EINVAL, "id {} belongs to another event channel", handle);
  return id;
}

void IdTable::remove(const Identifier& id) {
  memberships_.for_each([&](const Membership& membership) {
    if (membership.owner == id.handle) memberships_.remove(membership.handle);
  });
  ids_.remove(id.handle);
}

std::optional<rdma_ucm_event_resp> IdTable::fetch_event(EventQueue& queue) {
  const auto event = queue.pop();
  if (!event) return std::nullopt;
  Identifier& owner = *ids_.find(event->owner);
  ++owner.events_reported;
  if (event->membership) ++memberships_.find(*event->membership)->events_reported;
  if (event->is(EventCode::kConnectRequest)) {
    ++owner.backlog;
    ids_.find(event->response.id)->queue = &queue;
  }
  return event->response;
}

Result<uint32_t> IdTable::join(const Identifier& id, uint64_t uid, const SocketAddress& group) {
  if (id.device == nullptr || (id.stage != Stage::kBound && id.stage != Stage::kAddressResolved)) {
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
                                                .ah_attr = describe_path(*id.device, path)}}}});
  return membership;
}

Result<uint32_t> IdTable::leave(EventQueue& queue, uint32_t handle) {
  const Membership* membership = memberships_.find(handle);
  if (membership == nullptr) return refuse(ENOENT, "the id is not in that group");
  if (const auto owner = find(queue, membership->owner); !owner) return failure_of(owner);
  const uint32_t reported = membership->events_reported;
  queue.extract([handle](const QueuedEvent& event) { return event.membership == handle; });
  memberships_.remove(handle);
  return reported;
}

}  // namespace verbena::nic::rdma_cm
