#pragma once

#include "nic/verbs/queue_pair.hpp"

// What the classic post calls and ibv_wr_* share.
namespace verbena::nic::verbs {

inline constexpr unsigned kSendFlags =
    IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED | IBV_SEND_INLINE;

inline std::span<const engine::Segment> segments_of(const ibv_sge* parts, size_t count) {
  static_assert(sizeof(engine::Segment) == sizeof(ibv_sge) &&
                offsetof(engine::Segment, key) == offsetof(ibv_sge, lkey));
  return {reinterpret_cast<const engine::Segment*>(parts), count};
}

Result<engine::DatagramTarget> datagram_target(ibv_ah* handle, uint32_t number, uint32_t queue_key);

/// `type` is the one that this way of binding is for.
Result<engine::WindowBinding> window_binding(const ibv_mw* window, ibv_mw_type type, uint32_t new_key,
                                             const ibv_mw_bind_info& range);

/// With the lock held. The last step of the slower way: to the engine, at once or by adverse timing.
Result<> submit(QueuePair& queue_pair, const engine::SendRequest& request, Time now);

/// With the lock held. The slower way, for a queue pair that is_watched.
Result<> post_watched(QueuePair& queue_pair, engine::SendRequest& request, Time now);

/// With the lock held.
inline Result<> post_request(QueuePair& queue_pair, engine::SendRequest& request, Time now) {
  if (queue_pair.is_watched) [[unlikely]] {
    return post_watched(queue_pair, request, now);
  }
  return queue_pair.runtime.nic().post_send(*queue_pair.transport, request, now);
}

/// With the lock held. Like report(), and names the queue and the request.
[[gnu::cold, gnu::noinline]] int report_request(std::string_view call, const Object& queue, uint64_t id,
                                                const Error& error);

}  // namespace verbena::nic::verbs
