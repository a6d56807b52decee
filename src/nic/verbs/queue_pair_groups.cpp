// Attaching datagram queue pairs to multicast groups.
#include <algorithm>
#include <bit>

#include "nic/verbs/limits.hpp"
#include "nic/verbs/queue_pair.hpp"

namespace verbena::nic::verbs {
namespace {

Result<> attach_to_group(QueuePair& queue_pair, const wire::Address& group) {
  auto& groups = queue_pair.groups;
  if (std::find(groups.begin(), groups.end(), group) != groups.end()) return {};
  if (queue_pair.qp_base.qp_type != IBV_QPT_UD) return refuse(EINVAL, "{} is not UD", queue_pair.describe());
  if (!group.is_multicast()) return refuse(EINVAL, "{} is not a multicast address", wire::to_string(group));
  if (groups.size() == kMaxGroupsPerQueuePair)
    return refuse(ENOMEM, "it is in {} groups already", groups.size());
  if (auto joined = queue_pair.runtime.join_multicast(group); !joined) return joined;
  auto attached = queue_pair.runtime.nic().attach_multicast(*queue_pair.transport, group);
  if (attached) {
    groups.push_back(group);
  } else {
    queue_pair.runtime.leave_multicast(group);
  }
  return attached;
}

Result<> detach_from_group(QueuePair& queue_pair, const wire::Address group) {
  if (std::erase(queue_pair.groups, group) == 0) {
    return refuse(EINVAL, "{} is not attached to {}", queue_pair.describe(), wire::to_string(group));
  }
  queue_pair.runtime.leave_multicast(group);
  return queue_pair.runtime.nic().detach_multicast(*queue_pair.transport, group);
}

template <typename Change>
int change_groups(std::string_view call, ibv_qp* qp, const ibv_gid* gid, Change change) {
  QueuePair& queue_pair = QueuePair::of(qp);
  const std::lock_guard lock(queue_pair.runtime);
  queue_pair.runtime.drive();
  return status_of(call, change(queue_pair, std::bit_cast<wire::Address>(*gid)));
}

}  // namespace

void QueuePair::leave_groups() {
  while (!groups.empty()) detach_from_group(*this, groups.back());
}

VERBENA_BEGIN_VERBS

int ibv_attach_mcast(ibv_qp* qp, const ibv_gid* gid, uint16_t /*lid*/) {
  return change_groups(__func__, qp, gid, attach_to_group);
}

int ibv_detach_mcast(ibv_qp* qp, const ibv_gid* gid, uint16_t /*lid*/) {
  return change_groups(__func__, qp, gid, detach_from_group);
}

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
