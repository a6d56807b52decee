#pragma once

#include <cstdio>
#include <cstdlib>

#include "lib/verbs/verbs.hpp"

namespace verbena::bench {

inline constexpr int kWriteAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

inline void require(bool done, const char* action) {
  if (done) return;
  std::fprintf(stderr, "%s: cannot %s\n", program_invocation_short_name, action);
  std::exit(1);
}

/// The first device, with a page of registered memory.
struct Device {
  Device() {
    ibv_device** devices = ibv_get_device_list(nullptr);
    require(devices != nullptr && devices[0] != nullptr, "find a device; run this under `verbena run`");
    context.reset(ibv_open_device(devices[0]));
    ibv_free_device_list(devices);
    require(context && ibv_query_gid(context.get(), 1, 0, &gid) == 0, "open the device");
    domain.reset(ibv_alloc_pd(context.get()));
    memory = lib::verbs::Memory::allocate(domain.get(), 4096, kWriteAccess).value_or(lib::verbs::Memory());
    require(!memory.bytes().empty(), "register memory");
  }

  lib::verbs::QueuePair create_queue_pair(ibv_cq* completions, uint32_t depth) const {
    ibv_qp_init_attr spec{
        .send_cq = completions,
        .recv_cq = completions,
        .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    lib::verbs::QueuePair queue_pair(ibv_create_qp(domain.get(), &spec));
    require(queue_pair != nullptr, "create a queue pair");
    return queue_pair;
  }

  void connect(ibv_qp* queue_pair, uint32_t peer) const {
    ibv_qp_attr attributes{.path_mtu = IBV_MTU_1024,
                           .dest_qp_num = peer,
                           .qp_access_flags = kWriteAccess,
                           .ah_attr = {.grh = {.dgid = gid, .hop_limit = 64}, .is_global = 1, .port_num = 1},
                           .port_num = 1,
                           .timeout = 14,
                           .retry_cnt = 7,
                           .rnr_retry = 7};
    const std::pair<ibv_qp_state, int> steps[] = {
        {IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS},
        {IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER},
        {IBV_QPS_RTS,
         IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC}};
    for (const auto& [state, mask] : steps) {
      attributes.qp_state = state;
      require(ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | mask) == 0, "connect a queue pair");
    }
  }

  lib::verbs::Context context;
  ibv_gid gid{};
  lib::verbs::Domain domain;
  lib::verbs::Memory memory;
};

}  // namespace verbena::bench
