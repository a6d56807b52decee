// Making and destroying queue pairs.
#include "nic/verbs/queue_pair.hpp"

#include <algorithm>
#include <array>

#include "nic/verbs/adverse_timing.hpp"
#include "nic/verbs/completion_queue.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/domain.hpp"
#include "nic/verbs/fault_injection.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/request_builder.hpp"
#include "nic/verbs/shared_queue.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs {
namespace {

uint64_t operations_of(ibv_qp_type type) {
  constexpr uint64_t kDatagram = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  constexpr uint64_t kUnreliable = kDatagram | IBV_QP_EX_WITH_RDMA_WRITE |
                                   IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_LOCAL_INV |
                                   IBV_QP_EX_WITH_BIND_MW;
  constexpr uint64_t kReliable = kUnreliable | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_SEND_WITH_INV |
                                 IBV_QP_EX_WITH_ATOMIC_WRITE;
  return type == IBV_QPT_RC ? kReliable : type == IBV_QPT_UC ? kUnreliable : kDatagram;
}

Result<> check_capacities(const ibv_qp_cap& wanted, bool shares_receives) {
  return check_all({
      check_range("cap.max_send_wr", wanted.max_send_wr, 0, kMaxWorkRequests),
      check_range("cap.max_send_sge", wanted.max_send_sge, 0, engine::kMaxSegments),
      check_range("cap.max_inline_data", wanted.max_inline_data, 0, kMaxInlineBytes),
      check_range("cap.max_recv_wr", shares_receives ? 0 : wanted.max_recv_wr, 0, kMaxWorkRequests),
      check_range("cap.max_recv_sge", shares_receives ? 0 : wanted.max_recv_sge, 0, engine::kMaxSegments),
  });
}

Result<> check_queue_pair(const Runtime& runtime, const ibv_context* context,
                          const ibv_qp_init_attr_ex& wanted) {
  const auto given = [&](uint32_t bit, auto value) { return (wanted.comp_mask & bit) != 0 ? value : 0; };
  auto sizes = check_capacities(wanted.cap, wanted.srq != nullptr);
  if (!sizes) return sizes;
  if (wanted.qp_type != IBV_QPT_RC && wanted.qp_type != IBV_QPT_UC && wanted.qp_type != IBV_QPT_UD) {
    const bool known = wanted.qp_type >= IBV_QPT_RAW_PACKET && wanted.qp_type <= IBV_QPT_XRC_RECV;
    return refuse(known || wanted.qp_type == IBV_QPT_DRIVER ? EOPNOTSUPP : EINVAL,
                  "qp_type is {}; the device has RC, UC and UD", static_cast<int>(wanted.qp_type));
  }
  if ((wanted.comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || wanted.pd == nullptr ||
      wanted.pd->context != context) {
    return refuse(EINVAL, "it needs IBV_QP_INIT_ATTR_PD and a pd of the same ibv_context");
  }
  constexpr uint32_t kKnown = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
                              IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | IBV_QP_INIT_ATTR_MAX_TSO_HEADER;
  const auto has_queues = wanted.send_cq != nullptr && wanted.recv_cq != nullptr;
  return check_all({
      check_bits("comp_mask", wanted.comp_mask, kKnown, EOPNOTSUPP),
      check_bits("create_flags", given(IBV_QP_INIT_ATTR_CREATE_FLAGS, wanted.create_flags), 0, EOPNOTSUPP),
      check_bits("max_tso_header", given(IBV_QP_INIT_ATTR_MAX_TSO_HEADER, wanted.max_tso_header), 0,
                 EOPNOTSUPP),
      check_bits("send_ops_flags", given(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS, wanted.send_ops_flags),
                 operations_of(wanted.qp_type), EOPNOTSUPP),
      has_queues ? Result<>() : refuse(EINVAL, "send_cq or recv_cq is null"),
      check_part("send_cq", CompletionQueue::of(wanted.send_cq), runtime, context),
      check_part("recv_cq", CompletionQueue::of(wanted.recv_cq), runtime, context),
      check_part("srq", SharedQueue::of(wanted.srq), runtime, context),
  });
}

/// As on hardware, the room of the gather list can hold inline data instead. Programs written for mlx5 count
/// on some without asking.
ibv_qp_cap granted_capacities(ibv_qp_cap wanted, bool shares_receives) {
  constexpr uint32_t kLeastInlineBytes = 60;
  wanted.max_send_sge = std::max(wanted.max_send_sge, 1U);
  wanted.max_inline_data =
      std::max({wanted.max_inline_data, kLeastInlineBytes, wanted.max_send_sge * uint32_t{sizeof(ibv_sge)}});
  wanted.max_recv_sge = shares_receives ? 0 : std::max(wanted.max_recv_sge, 1U);
  if (shares_receives) wanted.max_recv_wr = 0;
  return wanted;
}

Result<std::unique_ptr<QueuePair>> make_queue_pair(Runtime& runtime, ibv_qp_init_attr_ex& wanted) {
  const ibv_qp_cap granted = granted_capacities(wanted.cap, wanted.srq != nullptr);
  auto made = std::make_unique<QueuePair>(runtime, wanted);
  const auto transport = runtime.nic().create_queue_pair({
      .type = static_cast<engine::QueuePairType>(wanted.qp_type),
      .domain = ProtectionDomain::of(wanted.pd).number,
      .send_completions = &CompletionQueue::of(wanted.send_cq)->entries,
      .receive_completions = &CompletionQueue::of(wanted.recv_cq)->entries,
      .shared_receives = wanted.srq != nullptr ? &SharedQueue::of(wanted.srq)->receives : nullptr,
      .send_capacity = granted.max_send_wr,
      .receive_capacity = granted.max_recv_wr,
      .max_send_segments = granted.max_send_sge,
      .max_receive_segments = granted.max_recv_sge,
      .max_inline = granted.max_inline_data,
      .signal_all = wanted.sq_sig_all != 0,
      .owner = static_cast<Object*>(made.get()),
  });
  if (!transport) return failure_of(transport);
  made->transport = *transport;
  made->qp_base.qp_num = raw(engine::Nic::number(**transport));
  wanted.cap = granted;
  return made;
}

ibv_qp* create_queue_pair(std::string_view call, ibv_context* context, ibv_qp_init_attr_ex& wanted) {
  auto* made = create_object<QueuePair>(call, context, [&](Runtime& runtime) {
    return check_queue_pair(runtime, context, wanted).and_then([&] {
      return make_queue_pair(runtime, wanted);
    });
  });
  return made == nullptr ? nullptr : &made->qp_base;
}

}  // namespace

QueuePair::QueuePair(Runtime& its_runtime, const ibv_qp_init_attr_ex& attributes)
    : Object(Kind::kQueuePair, its_runtime, attributes.pd->context,
             {&ProtectionDomain::of(attributes.pd), CompletionQueue::of(attributes.send_cq),
              CompletionQueue::of(attributes.recv_cq), SharedQueue::of(attributes.srq)}),
      ibv_qp_ex{.qp_base = {.context = opened_by,
                            .qp_context = attributes.qp_context,
                            .pd = attributes.pd,
                            .send_cq = attributes.send_cq,
                            .recv_cq = attributes.recv_cq,
                            .srq = attributes.srq,
                            .handle = serial,
                            .state = IBV_QPS_RESET,
                            .qp_type = attributes.qp_type}},
      is_watched(injects_into_requests() || its_runtime.explaining() || its_runtime.options().strict ||
                 its_runtime.options().adverse_timing) {
  if ((attributes.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0) {
    builder = std::make_unique<RequestBuilder>(*this, attributes.send_ops_flags);
  }
}

QueuePair::~QueuePair() = default;

Result<> QueuePair::check_idle() const {
  if (groups.empty()) return {};
  return refuse(EBUSY, "{} is still attached to group {}", describe(), wire::to_string(groups.front()));
}

void QueuePair::settle() {
  if (AdverseTiming* timing = AdverseTiming::of(runtime)) timing->release(*this);
  runtime.drive();
}

Result<> QueuePair::release() {
  settle();
  leave_groups();
  if (strict::Monitor* monitor = strict::monitor(*this)) monitor->forget(*this);
  runtime.nic().destroy_queue_pair(*std::exchange(transport, nullptr), runtime.now());
  runtime.drive();
  Context::of(opened_by).events->discard(*this);
  return {};
}

std::string QueuePair::describe() const {
  constexpr std::array kTypes = {"RC", "UC", "UD"};
  constexpr std::array kStates = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  const auto state = transport != nullptr ? engine::Nic::query(*transport).state : engine::State::kReset;
  return fmt::format("queue pair {:#x} ({}, {})", qp_base.qp_num, kTypes[qp_base.qp_type - IBV_QPT_RC],
                     kStates[static_cast<size_t>(state)]);
}

void install_queue_pair_calls(verbs_context& calls) {
  calls.create_qp_ex = [](ibv_context* context, ibv_qp_init_attr_ex* wanted) {
    return create_queue_pair("ibv_create_qp_ex", context, *wanted);
  };
}

VERBENA_BEGIN_VERBS

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const ibv_qp_init_attr& classic = *qp_init_attr;
  ibv_qp_init_attr_ex wanted{classic.qp_context, classic.send_cq,     classic.recv_cq,
                             classic.srq,        classic.cap,         classic.qp_type,
                             classic.sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
  ibv_qp* qp = create_queue_pair(__func__, pd->context, wanted);
  qp_init_attr->cap = wanted.cap;
  return qp;
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  QueuePair& queue_pair = QueuePair::of(qp);
  if (queue_pair.builder != nullptr) return &queue_pair;
  report(__func__, refuse(EOPNOTSUPP, "the queue pair was made without IBV_QP_INIT_ATTR_SEND_OPS_FLAGS"));
  return nullptr;
}

int ibv_destroy_qp(ibv_qp* qp) { return destroy_object(__func__, QueuePair::of(qp)); }

VERBENA_END_VERBS

}  // namespace verbena::nic::verbs
