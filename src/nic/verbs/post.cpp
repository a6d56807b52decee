// The classic post calls. Each takes the lock once, however long its list.
#include "nic/verbs/post.hpp"

#include <endian.h>

#include "nic/verbs/address_handle.hpp"
#include "nic/verbs/adverse_timing.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/fault_injection.hpp"
#include "nic/verbs/shared_queue.hpp"
#include "nic/verbs/strict/monitor.hpp"

namespace verbena::nic::verbs {
namespace {

using engine::SendRequest;

Result<> post_datagram(QueuePair& queue_pair, const ibv_send_wr& work, SendRequest& request, Time now) {
  const auto target = datagram_target(work.wr.ud.ah, work.wr.ud.remote_qpn, work.wr.ud.remote_qkey);
  if (!target) return failure_of(target);
  request.datagram = &*target;
  return post_request(queue_pair, request, now);
}

Result<> post_binding(QueuePair& queue_pair, const Result<engine::WindowBinding>& binding,
                      SendRequest request, Time now) {
  if (!binding) return failure_of(binding);
  request.segments = {};
  request.binding = &*binding;
  return post_request(queue_pair, request, now);
}

/// Its eight bytes are taken at the post, like inline data.
Result<> take_atomic_write_operand(SendRequest& request) {
  const auto segments = std::exchange(request.segments, {});
  if (segments.size() == 1 && segments[0].length == sizeof request.operand &&
      runtime::guarded_copy(&request.operand, reinterpret_cast<void*>(segments[0].address),
                            segments[0].length)) {
    return {};
  }
  return refuse(EINVAL, "IBV_WR_ATOMIC_WRITE needs one readable part of 8 bytes");
}

/// All there is to a SEND, WRITE or READ on a connection.
SendRequest plain_request(const ibv_send_wr& work) {
  const bool has_immediate = work.opcode == IBV_WR_SEND_WITH_IMM || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const bool has_target = work.opcode <= IBV_WR_RDMA_WRITE_WITH_IMM || work.opcode == IBV_WR_RDMA_READ ||
                          work.opcode == IBV_WR_ATOMIC_WRITE;
  return {.id = work.wr_id,
          .verb = static_cast<engine::Verb>(work.opcode),
          .flags = static_cast<uint8_t>(work.send_flags & kSendFlags),
          .immediate = has_immediate ? be32toh(work.imm_data) : 0,
          .segments = segments_of(work.sg_list, work.num_sge),
          .remote_address = has_target ? work.wr.rdma.remote_addr : 0,
          .remote_key = wire::Key{has_target ? work.wr.rdma.rkey : 0}};
}

[[gnu::noinline]] Result<> post_any_work(QueuePair& queue_pair, const ibv_send_wr& work, Time now) {
  SendRequest request = plain_request(work);
  switch (work.opcode) {
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND:
      if (queue_pair.qp_base.qp_type == IBV_QPT_UD) return post_datagram(queue_pair, work, request, now);
      break;
    case IBV_WR_ATOMIC_WRITE:
      if (auto taken = take_atomic_write_operand(request); !taken) return taken;
      break;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_READ: break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      request.remote_address = work.wr.atomic.remote_addr;
      request.remote_key = wire::Key{work.wr.atomic.rkey};
      request.compare = work.wr.atomic.compare_add;
      request.operand =
          work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? work.wr.atomic.swap : work.wr.atomic.compare_add;
      break;
    case IBV_WR_LOCAL_INV: request.segments = {}; [[fallthrough]];
    case IBV_WR_SEND_WITH_INV: request.immediate = work.invalidate_rkey; break;
    case IBV_WR_BIND_MW:
      return post_binding(
          queue_pair,
          window_binding(work.bind_mw.mw, IBV_MW_TYPE_2, work.bind_mw.rkey, work.bind_mw.bind_info), request,
          now);
    default: return refuse(EINVAL, "the device has no opcode {}", static_cast<int>(work.opcode));
  }
  return post_request(queue_pair, request, now);
}

Result<> post_work(QueuePair& queue_pair, const ibv_send_wr& work, Time now) {
  if (work.num_sge < 0 || (work.send_flags & IBV_SEND_IP_CSUM) != 0) [[unlikely]] {
    return work.num_sge < 0 ? refuse(EINVAL, "num_sge is {}", work.num_sge)
                            : refuse(EINVAL, "the device has no IBV_SEND_IP_CSUM");
  }
  if (work.opcode > IBV_WR_RDMA_READ || queue_pair.qp_base.qp_type == IBV_QPT_UD || queue_pair.is_watched) {
    return post_any_work(queue_pair, work, now);
  }
  // Here nothing takes the request's address, so it stays in registers.
  return queue_pair.runtime.nic().post_send(*queue_pair.transport, plain_request(work), now);
}

[[gnu::flatten]] int post_sends(ibv_qp* qp, ibv_send_wr* work, ibv_send_wr** bad) {
  QueuePair& queue_pair = QueuePair::of(qp);
  Runtime& runtime = queue_pair.runtime;
  const std::lock_guard lock(runtime);
  const Time now = runtime.time_of_send();
  for (; work != nullptr; work = work->next) {
    if (const auto posted = post_work(queue_pair, *work, now); !posted) [[unlikely]] {
      runtime.drive_after_post(now);
      if (bad != nullptr) *bad = work;
      return report_request("ibv_post_send", queue_pair, work->wr_id, posted.error());
    }
  }
  runtime.drive_after_post(now);
  return 0;
}

int bind_window(ibv_qp* qp, ibv_mw* window, ibv_mw_bind* bind) {
  QueuePair& queue_pair = QueuePair::of(qp);
  const uint32_t new_key = ibv_inc_rkey(window->rkey);
  const SendRequest request{
      .id = bind->wr_id,
      .verb = engine::Verb::kBindWindow,
      .flags = static_cast<uint8_t>(bind->send_flags & (IBV_SEND_FENCE | IBV_SEND_SIGNALED))};
  const std::lock_guard lock(queue_pair.runtime);
  const Time now = queue_pair.runtime.now();
  const auto posted =
      post_binding(queue_pair, window_binding(window, IBV_MW_TYPE_1, new_key, bind->bind_info), request, now);
  if (!posted) return report_request("ibv_bind_mw", queue_pair, bind->wr_id, posted.error());
  window->rkey = new_key;
  queue_pair.runtime.drive_after_post(now);
  return 0;
}

[[gnu::noinline]] void check_strictly(Object& queue, const ibv_recv_wr* work, const ibv_recv_wr* end) {
  strict::Monitor* monitor = strict::monitor(queue);
  const engine::ReceiveQueue& receives =
      queue.kind == Object::Kind::kSharedQueue
          ? static_cast<SharedQueue&>(queue).receives
          : engine::Nic::receives(*static_cast<QueuePair&>(queue).transport);
  for (; monitor != nullptr && work != end; work = work->next) {
    monitor->handle_posted(queue, receives, {work->wr_id, segments_of(work->sg_list, work->num_sge)});
  }
}

/// With the lock held. Stops at the first that `post` refuses.
template <typename Post>
int post_receive_list(std::string_view call, Object& queue, ibv_recv_wr* work, ibv_recv_wr** bad, Post post) {
  int code = 0;
  const ibv_recv_wr* first = work;
  for (; work != nullptr; work = work->next) {
    const auto posted = work->num_sge < 0 ? refuse(EINVAL, "num_sge is {}", work->num_sge)
                                          : post({work->wr_id, segments_of(work->sg_list, work->num_sge)});
    if (!posted) [[unlikely]] {
      if (bad != nullptr) *bad = work;
      code = report_request(call, queue, work->wr_id, posted.error());
      break;
    }
  }
  if (strict::monitor() != nullptr) [[unlikely]] {
    check_strictly(queue, first, work);
  }
  // A stateless queue pair tells its peer of each receive.
  if (queue.runtime.options().nic.stateless != engine::StatelessMode::kOff) queue.runtime.drive();
  return code;
}

[[gnu::flatten]] int post_receives(ibv_qp* qp, ibv_recv_wr* work, ibv_recv_wr** bad) {
  QueuePair& queue_pair = QueuePair::of(qp);
  const std::lock_guard lock(queue_pair.runtime);
  const Time now = queue_pair.runtime.time_of_receive();
  return post_receive_list(
      "ibv_post_recv", queue_pair, work, bad, [&](const engine::ReceiveRequest& request) {
        return queue_pair.runtime.nic().post_receive(*queue_pair.transport, request, now);
      });
}

int post_shared_receives(ibv_srq* srq, ibv_recv_wr* work, ibv_recv_wr** bad) {
  SharedQueue& queue = *SharedQueue::of(srq);
  const std::lock_guard lock(queue.runtime);
  return post_receive_list("ibv_post_srq_recv", queue, work, bad, [&](const engine::ReceiveRequest& request) {
    return queue.receives.post(request);
  });
}

/// The engine frees a request's slot when it completes. A NIC frees it only when the program polls a
/// completion, so a program that works here may hang there.
void warn_of_unsignalled(QueuePair& queue_pair, const SendRequest& request) {
  const engine::QueuePairSpec& spec = engine::Nic::spec(*queue_pair.transport);
  const bool signalled = spec.signal_all || (request.flags & engine::kSignalled) != 0;
  queue_pair.unsignalled_in_a_row = signalled ? 0 : queue_pair.unsignalled_in_a_row + 1;
  if (queue_pair.unsignalled_in_a_row != spec.send_capacity) return;
  Runtime::report(fmt::format(
      "{}: {} requests in a row, all of max_send_wr, lack IBV_SEND_SIGNALED; on hardware the send queue "
      "would now stay full",
      queue_pair.describe(), spec.send_capacity));
}

}  // namespace

Result<> submit(QueuePair& queue_pair, const SendRequest& request, Time now) {
  AdverseTiming* timing = AdverseTiming::of(queue_pair.runtime);
  if (timing == nullptr) return queue_pair.runtime.nic().post_send(*queue_pair.transport, request, now);
  return unless_out_of_memory([&] { return timing->hold(queue_pair, request, now); });
}

Result<> post_watched(QueuePair& queue_pair, SendRequest& request, Time now) {
  if (queue_pair.runtime.inherited()) return refuse(EINVAL, "it was made before fork, by the parent process");
  strict::Monitor* monitor = strict::monitor();
  auto checked = monitor != nullptr ? std::optional(monitor->check_send(queue_pair, request)) : std::nullopt;
  Result<> posted = post_with_faults(queue_pair, request, now);
  if (posted && checked) monitor->handle_posted(queue_pair, std::move(*checked));
  if (posted && explaining()) warn_of_unsignalled(queue_pair, request);
  return posted;
}

Result<engine::DatagramTarget> datagram_target(ibv_ah* handle, uint32_t number, uint32_t queue_key) {
  if (handle == nullptr) return refuse(EINVAL, "a datagram needs an address handle");
  const wire::Qpn destination{number & raw(wire::kMulticastQp)};
  return engine::DatagramTarget{static_cast<AddressHandle*>(handle)->path, destination, queue_key};
}

Result<engine::WindowBinding> window_binding(const ibv_mw* window, ibv_mw_type type, uint32_t new_key,
                                             const ibv_mw_bind_info& range) {
  if (window == nullptr || window->type != type) {
    return refuse(EINVAL, "this binds windows of type 2; ibv_bind_mw binds those of type 1");
  }
  if (range.mr == nullptr && range.length != 0) return refuse(EINVAL, "bind_info has a length and no mr");
  return engine::WindowBinding{.window = wire::Key{window->rkey},
                               .new_key = wire::Key{new_key},
                               .region = wire::Key{range.mr != nullptr ? range.mr->lkey : 0},
                               .access = range.mw_access_flags,
                               .address = range.addr,
                               .length = range.length};
}

int report_request(std::string_view call, const Object& queue, uint64_t id, const Error& error) {
  return report(explaining() ? fmt::format("{}: {}, wr_id {}", call, queue.describe(), id) : "", error);
}

void install_post_calls(verbs_context& calls) {
  calls.context.ops.post_send = post_sends;
  calls.context.ops.post_recv = post_receives;
  calls.context.ops.post_srq_recv = post_shared_receives;
  calls.context.ops.bind_mw = bind_window;
}

}  // namespace verbena::nic::verbs
