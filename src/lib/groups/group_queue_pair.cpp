#include "lib/groups/group_queue_pair.hpp"

#include <arpa/inet.h>
#include <sodium.h>

#include <bit>

#include "core/wire/mtu.hpp"

namespace verbena::lib {
namespace {

constexpr uint8_t kGroupAckTimeout = 17;  // 537 ms a try, so a silent switch is noticed in about 4 s.
constexpr uint8_t kGroupRnrTimer = 12;    // 0.64 ms.
constexpr uint8_t kMostRetries = 7;       // For RNR NAKs this means for ever, which a held sender needs.
constexpr uint8_t kGroupHopLimit = 64;

template <typename Owner>
Result<> assign_owner(Owner& owner, typename Owner::pointer object, std::string_view action) {
  return verbs::own<Owner>(object, action).map([&](Owner made) { owner = std::move(made); });
}

}  // namespace

Result<GroupQueuePair> GroupQueuePair::create(RocePort port, std::span<std::byte> memory, bool as_sender) {
  GroupQueuePair end;
  end.as_sender_ = as_sender;
  end.first_psn_ = wire::Psn(randombytes_random()).value();
  end.port_ = std::move(port);
  if (const auto created = end.create_queues(); !created) return failure_of(created);

  const unsigned remote = as_sender ? 0 : IBV_ACCESS_REMOTE_WRITE;
  auto registration = verbs::register_memory(
      end.domain_.get(), memory, as_sender ? 0 : IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  if (!registration) return failure_of(registration);
  end.registration_ = std::move(*registration);

  Result<> ready =
      end.modify({.qp_state = IBV_QPS_INIT, .qp_access_flags = remote, .port_num = end.port_.number},
                 IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  for (uint32_t posted = 0; ready && !as_sender && posted < kDepth; ++posted) ready = end.post_receive();
  if (!ready) return failure_of(ready);
  return end;
}

Result<> GroupQueuePair::create_queues() {
  ibv_context* context = port_.context.get();
  return assign_owner(domain_, ibv_alloc_pd(context), "allocate a protection domain")
      .and_then([&] { return verbs::create_completion_channel(context); })
      .and_then([&](verbs::CompletionChannel channel) {
        channel_ = std::move(channel);
        return assign_owner(completions_, ibv_create_cq(context, kDepth + 1, nullptr, channel_.get(), 0),
                            "create a completion queue");
      })
      .and_then([&] {
        ibv_qp_init_attr attributes{.send_cq = completions_.get(),
                                    .recv_cq = completions_.get(),
                                    .cap = {.max_send_wr = as_sender_ ? kDepth : 1,
                                            .max_recv_wr = as_sender_ ? 1 : kDepth,
                                            .max_send_sge = 1,
                                            .max_recv_sge = 1},
                                    .qp_type = IBV_QPT_RC,
                                    .sq_sig_all = 1};
        return assign_owner(queue_pair_, ibv_create_qp(domain_.get(), &attributes), "create a queue pair");
      });
}

void GroupQueuePair::describe(multicast::control::Join& join) const {
  join.as_sender = as_sender_;
  join.queue_pair = wire::Qpn{queue_pair_->qp_num};
  join.first_psn = first_psn_;
  join.mtu = port_.mtu;
  if (as_sender_) return;
  join.address = reinterpret_cast<uintptr_t>(registration_->addr);
  join.length = registration_->length;
  join.key = wire::Key{registration_->rkey};
}

Result<> GroupQueuePair::modify(ibv_qp_attr attributes, int mask) {
  return verbs::check(ibv_modify_qp(queue_pair_.get(), &attributes, mask | IBV_QP_STATE),
                      "connect a queue pair to the switch");
}

Result<> GroupQueuePair::connect(const wire::Address& switch_address,
                                 const multicast::control::Connect& peer) {
  group_key_ = peer.key;
  const ibv_global_route route{.dgid = std::bit_cast<ibv_gid>(switch_address),
                               .sgid_index = port_.gid_index,
                               .hop_limit = kGroupHopLimit};
  const auto ready = modify({.qp_state = IBV_QPS_RTR,
                             .path_mtu = static_cast<ibv_mtu>(wire::mtu_code(peer.mtu)),
                             .rq_psn = first_psn_,
                             .dest_qp_num = raw(peer.queue_pair),
                             .ah_attr = {.grh = route, .is_global = 1, .port_num = port_.number},
                             .min_rnr_timer = kGroupRnrTimer},
                            IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  if (!ready) return failure_of(ready);
  return modify(
      {.qp_state = IBV_QPS_RTS,
       .sq_psn = first_psn_,
       .timeout = kGroupAckTimeout,
       .retry_cnt = kMostRetries,
       .rnr_retry = kMostRetries},
      IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

Result<> GroupQueuePair::post_write(uint64_t id, std::span<const std::byte> source, uint64_t offset,
                                    std::optional<uint32_t> immediate) {
  ibv_sge part = verbs::part_of(source, registration_->lkey);
  ibv_send_wr request{.wr_id = id,
                      .sg_list = &part,
                      .num_sge = source.empty() ? 0 : 1,
                      .opcode = immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE};
  request.imm_data = htonl(immediate.value_or(0));
  request.wr.rdma = {offset, raw(group_key_)};
  ibv_send_wr* refused = nullptr;
  return verbs::check(ibv_post_send(queue_pair_.get(), &request, &refused), "post a WRITE");
}

Result<> GroupQueuePair::post_receive() {
  ibv_recv_wr request{};
  ibv_recv_wr* refused = nullptr;
  return verbs::check(ibv_post_recv(queue_pair_.get(), &request, &refused), "post a receive");
}

void GroupQueuePair::take_notification() {
  if (verbs::take_notification(channel_.get())) armed_ = false;
}

Result<std::optional<ibv_wc>> GroupQueuePair::poll() {
  for (;;) {
    ibv_wc completion{};
    const int count = ibv_poll_cq(completions_.get(), 1, &completion);
    if (count < 0) return refuse(EIO, "the completion queue has failed");
    if (count > 0) return completion;

    if (armed_) return std::nullopt;
    // A completion that came before the arming gives no event, so the queue is polled once more.
    const auto armed = verbs::check(ibv_req_notify_cq(completions_.get(), 0), "arm a completion queue");
    if (!armed) return failure_of(armed);
    armed_ = true;
  }
}

}  // namespace verbena::lib
