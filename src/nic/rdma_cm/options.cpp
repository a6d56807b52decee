#include "nic/rdma_cm/options.hpp"

#include <cerrno>

namespace verbena::nic::rdma_cm {
namespace {

constexpr uint8_t kLargestAckTimeout = 31;

template <typename T>
Result<T> option_value(const rdma_ucm_set_option& command) {
  T value{};
  if (command.optlen != sizeof value) {
    return refuse(EINVAL, "option {} takes {} B, not {}", command.optname, sizeof value, command.optlen);
  }
  if (!runtime::guarded_copy(&value, reinterpret_cast<const void*>(command.optval), sizeof value)) {
    return refuse(EFAULT, "the option's value at {:#x} cannot be read", command.optval);
  }
  return value;
}

}  // namespace

Result<> set_option(Identifier& id, const rdma_ucm_set_option& command) {
  if (command.level == RDMA_OPTION_IB && command.optname == RDMA_OPTION_IB_PATH) {
    return refuse(EOPNOTSUPP, "RoCE has no subnet manager's paths; call rdma_resolve_route");
  }
  if (command.level != RDMA_OPTION_ID) return refuse(ENOSYS, "there is no option level {}", command.level);
  switch (command.optname) {
    case RDMA_OPTION_ID_TOS:
      return option_value<uint8_t>(command).map([&](uint8_t value) { id.options.type_of_service = value; });
    case RDMA_OPTION_ID_REUSEADDR:
      return option_value<int>(command).and_then([&](int reuse) -> Result<> {
        if (id.stage == Stage::kListening || (reuse == 0 && id.stage != Stage::kIdle)) {
          return refuse(EINVAL, "set RDMA_OPTION_ID_REUSEADDR before binding");
        }
        id.options.reuse_address = reuse != 0;
        return {};
      });
    case RDMA_OPTION_ID_AFONLY:
      if (id.stage > Stage::kBound) return refuse(EINVAL, "set RDMA_OPTION_ID_AFONLY before listening");
      return option_value<int>(command).map([&](int only) { id.options.one_family = only != 0; });
    case RDMA_OPTION_ID_ACK_TIMEOUT:
      return option_value<uint8_t>(command).and_then([&](uint8_t timeout) -> Result<> {
        if (id.queue_pair_type != IBV_QPT_RC) return refuse(EINVAL, "only RC has an ACK time-out");
        if (timeout > kLargestAckTimeout) return refuse(EINVAL, "ACK time-out {} is over 31", timeout);
        id.options.ack_timeout = timeout;
        return {};
      });
    default: return refuse(ENOSYS, "there is no option {}", command.optname);
  }
}

}  // namespace verbena::nic::rdma_cm
