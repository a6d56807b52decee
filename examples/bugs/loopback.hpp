// Plain verbs: the first device, and RC queue pairs that are connected to each other.
#pragma once

#include <infiniband/verbs.h>

#include <cstdio>
#include <cstdlib>

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

constexpr int kRemoteAccess = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
constexpr int kAccess = IBV_ACCESS_LOCAL_WRITE | kRemoteAccess;

struct Device {
  Device() {
    ibv_device** list = ibv_get_device_list(nullptr);
    require(list != nullptr && list[0] != nullptr, "finding a device");
    context = ibv_open_device(list[0]);
    ibv_free_device_list(list);
    require(context != nullptr && (pd = ibv_alloc_pd(context)) != nullptr, "opening the device");
  }
  Device(const Device&) = delete;
  ~Device() {
    ibv_dealloc_pd(pd);
    ibv_close_device(context);
  }

  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
};

/// Registered memory from the heap.
struct Buffer {
  Buffer(const Device& device, size_t size) : bytes(static_cast<char*>(std::calloc(size, 1))) {
    require((mr = ibv_reg_mr(device.pd, bytes, size, kAccess)) != nullptr, "ibv_reg_mr");
  }
  Buffer(const Buffer&) = delete;
  ~Buffer() {
    if (mr != nullptr) ibv_dereg_mr(mr);
    std::free(bytes);
  }

  char* bytes;
  ibv_mr* mr;
};

struct Limits {
  int completions = 63;
  uint32_t sends = 16;
  uint8_t reads_sent = 4;
  uint8_t reads_taken = 4;
};

/// Both ends, with one completion queue for their sends and one for their receives.
struct Connection {
  explicit Connection(const Device& device, const Limits& limits = {})
      : sent(ibv_create_cq(device.context, limits.completions, nullptr, nullptr, 0)),
        received(ibv_create_cq(device.context, limits.completions, nullptr, nullptr, 0)) {
    ibv_qp_init_attr shape{
        .send_cq = sent, .recv_cq = received, .cap = {limits.sends, 16, 1, 1}, .qp_type = IBV_QPT_RC};
    client = ibv_create_qp(device.pd, &shape);
    server = ibv_create_qp(device.pd, &shape);
    require(client != nullptr && server != nullptr, "ibv_create_qp");
    connect(client, server, limits);
    connect(server, client, limits);
  }
  Connection(const Connection&) = delete;
  ~Connection() {
    ibv_destroy_qp(client);
    ibv_destroy_qp(server);
    ibv_destroy_cq(sent);
    ibv_destroy_cq(received);
  }

  static void connect(ibv_qp* qp, const ibv_qp* peer, const Limits& limits) {
    ibv_qp_attr to{.path_mtu = IBV_MTU_1024,
                   .dest_qp_num = peer->qp_num,
                   .qp_access_flags = kRemoteAccess,
                   .ah_attr = {.grh = {.hop_limit = 1}, .is_global = 1, .port_num = 1},
                   .max_rd_atomic = limits.reads_sent,
                   .max_dest_rd_atomic = limits.reads_taken,
                   .min_rnr_timer = 12,
                   .port_num = 1,
                   .timeout = 18,
                   .retry_cnt = 7,
                   .rnr_retry = 7};
    ibv_query_gid(qp->context, 1, 0, &to.ah_attr.grh.dgid);
    const auto move = [&](ibv_qp_state state, int mask) {
      to.qp_state = state;
      require(ibv_modify_qp(qp, &to, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
    };
    move(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    move(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    move(IBV_QPS_RTS,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  }

  /// From the client, with all of the local region.
  void post(ibv_wr_opcode opcode, const ibv_mr* local, const ibv_mr* remote,
            unsigned flags = IBV_SEND_SIGNALED) {
    ibv_sge part{reinterpret_cast<uintptr_t>(local->addr), static_cast<uint32_t>(local->length), local->lkey};
    ibv_send_wr work{.wr_id = ++posts, .sg_list = &part, .num_sge = 1, .opcode = opcode, .send_flags = flags};
    if (remote != nullptr) work.wr.rdma = {reinterpret_cast<uintptr_t>(remote->addr), remote->rkey};
    ibv_send_wr* refused = nullptr;
    require(ibv_post_send(client, &work, &refused) == 0, "ibv_post_send");
  }

  /// At the server.
  void receive(const ibv_mr* local) {
    ibv_sge part{reinterpret_cast<uintptr_t>(local->addr), static_cast<uint32_t>(local->length), local->lkey};
    ibv_recv_wr work{.wr_id = ++posts, .sg_list = &part, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    require(ibv_post_recv(server, &work, &refused) == 0, "ibv_post_recv");
  }

  static void wait(ibv_cq* queue) {
    ibv_wc completion{};
    while (ibv_poll_cq(queue, 1, &completion) == 0) continue;
    require(completion.status == IBV_WC_SUCCESS, ibv_wc_status_str(completion.status));
  }
  void wait() const { wait(sent); }

  ibv_cq* sent;
  ibv_cq* received;
  ibv_qp* client;
  ibv_qp* server;
  uint64_t posts = 0;
};
