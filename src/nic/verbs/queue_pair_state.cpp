// Modifying and querying a queue pair. The engine checks the transitions and their attributes.
#include <algorithm>
#include <cstring>

#include "nic/verbs/address_handle.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/port.hpp"
#include "nic/verbs/queue_pair.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs {
namespace {

/// A C program may leave any bits in an enumeration that its mask does not name, and C++ may not load those.
template <typename Enumeration>
uint32_t bits_of(const Enumeration& field) {
  static_assert(sizeof field == sizeof(uint32_t));
  uint32_t bits = 0;
  std::memcpy(&bits, &field, sizeof bits);
  return bits;
}

/// The attributes that the engine has no use for, or has in another form.
Result<> check_port_attributes(const ibv_qp_attr& wanted, uint32_t mask) {
  const auto check_given = [&](uint32_t bit, std::string_view name, int64_t value, int64_t least,
                               int64_t most) {
    return (mask & bit) != 0 ? check_range(name, value, least, most) : Result<>();
  };
  if ((mask & (IBV_QP_ALT_PATH | IBV_QP_RATE_LIMIT)) != 0) {
    return refuse(EOPNOTSUPP, "the device has neither IBV_QP_ALT_PATH nor IBV_QP_RATE_LIMIT");
  }
  return check_all({
      check_bits("attr_mask", mask, 2 * IBV_QP_DEST_QPN - 1),
      check_given(IBV_QP_STATE, "qp_state", bits_of(wanted.qp_state), IBV_QPS_RESET, IBV_QPS_ERR),
      check_given(IBV_QP_CUR_STATE, "cur_qp_state", bits_of(wanted.cur_qp_state), IBV_QPS_RESET, IBV_QPS_ERR),
      check_given(IBV_QP_PORT, "port_num", wanted.port_num, kPortNumber, kPortNumber),
      check_given(IBV_QP_PKEY_INDEX, "pkey_index", wanted.pkey_index, 0, 0),
      check_given(IBV_QP_PATH_MTU, "path_mtu", bits_of(wanted.path_mtu), IBV_MTU_256, IBV_MTU_4096),
      check_given(IBV_QP_DEST_QPN, "dest_qp_num", wanted.dest_qp_num, 0, raw(wire::kMulticastQp)),
      check_given(IBV_QP_PATH_MIG_STATE, "path_mig_state", bits_of(wanted.path_mig_state), IBV_MIG_MIGRATED,
                  IBV_MIG_MIGRATED),
  });
}

/// Members that the mask does not name may hold anything, so the enumerations among them are not read.
engine::Attributes engine_attributes(const ibv_qp_attr& wanted, uint32_t mask) {
  engine::Attributes attributes{
      .drain_notice = wanted.en_sqd_async_notify != 0,
      .timeout = wanted.timeout,
      .retry_count = wanted.retry_cnt,
      .rnr_retry = wanted.rnr_retry,
      .min_rnr_timer = wanted.min_rnr_timer,
      .initiator_depth = wanted.max_rd_atomic,
      .responder_resources = wanted.max_dest_rd_atomic,
      .access = wanted.qp_access_flags,
      .queue_key = wanted.qkey,
      .destination_qp = wire::Qpn{wanted.dest_qp_num},
      .receive_psn = wire::Psn(wanted.rq_psn),
      .send_psn = wire::Psn(wanted.sq_psn),
  };
  if ((mask & IBV_QP_STATE) != 0) attributes.state = static_cast<engine::State>(wanted.qp_state);
  if ((mask & IBV_QP_CUR_STATE) != 0)
    attributes.current_state = static_cast<engine::State>(wanted.cur_qp_state);
  if ((mask & IBV_QP_PATH_MTU) != 0) attributes.mtu = mtu_bytes(wanted.path_mtu);
  return attributes;
}

Result<> modify_queue_pair(QueuePair& queue_pair, const ibv_qp_attr& wanted, uint32_t mask) {
  if (auto valid = check_port_attributes(wanted, mask); !valid) return valid;
  Runtime& runtime = queue_pair.runtime;
  engine::Attributes attributes = engine_attributes(wanted, mask);
  // Any path MTU is accepted, as on other devices, but no larger packet could leave the port.
  attributes.mtu = std::min(attributes.mtu, runtime.port_mtu());
  if ((mask & IBV_QP_AV) != 0) {
    const auto path = resolve_path(runtime, wanted.ah_attr);
    if (!path) return failure_of(path);
    attributes.path = *path;
  }
  const std::lock_guard lock(runtime);
  queue_pair.settle();
  if (auto done = runtime.nic().modify(*queue_pair.transport, attributes, mask, runtime.now()); !done)
    return done;
  if ((mask & IBV_QP_STATE) != 0) queue_pair.qp_base.state = wanted.qp_state;
  if ((mask & IBV_QP_PORT) != 0) queue_pair.port = wanted.port_num;
  if ((mask & IBV_QP_PATH_MTU) != 0) queue_pair.path_mtu = wanted.path_mtu;
  if ((mask & IBV_QP_AV) != 0) queue_pair.address = wanted.ah_attr;
  if (strict::Monitor* monitor = strict::monitor(queue_pair)) monitor->handle_modified(queue_pair);
  runtime.drive();
  return {};
}

ibv_qp_attr verbs_attributes(const QueuePair& queue_pair) {
  const engine::Attributes current = engine::Nic::query(*queue_pair.transport);
  const engine::QueuePairSpec& spec = engine::Nic::spec(*queue_pair.transport);
  return {
      .qp_state = static_cast<ibv_qp_state>(current.state),
      .cur_qp_state = static_cast<ibv_qp_state>(current.state),
      .path_mtu = std::max(queue_pair.path_mtu, static_cast<ibv_mtu>(mtu_code(current.mtu))),
      .path_mig_state = IBV_MIG_MIGRATED,
      .qkey = current.queue_key,
      .rq_psn = current.receive_psn.value(),
      .sq_psn = current.send_psn.value(),
      .dest_qp_num = raw(current.destination_qp),
      .qp_access_flags = current.access,
      .cap = {spec.send_capacity, spec.receive_capacity, spec.max_send_segments, spec.max_receive_segments,
              spec.max_inline},
      .ah_attr = queue_pair.address,
      .en_sqd_async_notify = current.drain_notice,
      .sq_draining = current.draining,
      .max_rd_atomic = current.initiator_depth,
      .max_dest_rd_atomic = current.responder_resources,
      .min_rnr_timer = current.min_rnr_timer,
      .port_num = queue_pair.port,
      .timeout = current.timeout,
      .retry_cnt = current.retry_count,
      .rnr_retry = current.rnr_retry,
  };
}

}  // namespace

VERBENA_BEGIN_VERBS

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  const auto modified = modify_queue_pair(QueuePair::of(qp), *attr, attr_mask);
  return modified ? 0 : report(fmt::format("{}: queue pair {:#x}", __func__, qp->qp_num), modified.error());
}

/// Gives every attribute, which the mask allows.
int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  QueuePair& queue_pair = QueuePair::of(qp);
  const std::lock_guard lock(queue_pair.runtime);
  queue_pair.runtime.drive();
  *attr = verbs_attributes(queue_pair);
  qp->state = attr->qp_state;
  if (init_attr != nullptr) {
    const bool signal_all = engine::Nic::spec(*queue_pair.transport).signal_all;
    *init_attr = {qp->qp_context, qp->send_cq, qp->recv_cq, qp->srq, attr->cap, qp->qp_type, signal_all};
  }
  return 0;
}

/// Nothing is promised, and --timing adverse uses that freedom.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, uint32_t /*flags*/) { return 0; }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
