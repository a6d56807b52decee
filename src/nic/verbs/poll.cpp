// Polling a completion queue, in the classic way and the extended one.
#include <endian.h>

#include <algorithm>

#include "nic/verbs/adverse_timing.hpp"
#include "nic/verbs/completion_queue.hpp"
#include "nic/verbs/context.hpp"
#include "nic/verbs/limits.hpp"
#include "nic/verbs/strict/monitor.hpp"
#include "os/clock.hpp"
#include "os/spin.hpp"

namespace verbena::nic::verbs {
namespace {

using engine::Completion;

/// Immediate data stays in network order; an invalidated key does not.
uint32_t immediate_of(const Completion& completion) {
  return (completion.flags & engine::kWithImmediate) != 0 ? htobe32(completion.immediate)
                                                          : completion.immediate;
}

/// RoCE has no service level. Mellanox NICs put a datagram's IP version there, and UCX depends on that.
uint8_t service_level_of(const Completion& completion) {
  if ((completion.flags & engine::kWithRoutingHeader) == 0) return 0;
  return completion.from_ipv4 ? 2 : 1;
}

void translate_completion(const Completion& completion, ibv_wc& out) {
  out = {.wr_id = completion.id,
         .status = static_cast<ibv_wc_status>(completion.status),
         .opcode = static_cast<ibv_wc_opcode>(completion.kind),
         .byte_len = completion.length,
         .imm_data = immediate_of(completion),
         .qp_num = raw(completion.queue_pair),
         .src_qp = raw(completion.source_qp),
         .wc_flags = completion.flags,
         .sl = service_level_of(completion)};
}

/// Only the NIC's thread drives then, and the program goes on while that places a message.
std::optional<Completion> take_adversely(CompletionQueue& queue, AdverseTiming& timing) {
  const Time now = queue.runtime.now();
  timing.note_waiting(now);
  if (queue.entries.empty()) return std::nullopt;
  const Completion oldest = queue.entries.front();
  if (oldest.time > queue.revealed_until && now < oldest.time + queue.hidden_for) return std::nullopt;
  queue.hidden_for = timing.completion_delay();
  return oldest;
}

/// The slower way, for a queue that is_watched.
[[gnu::noinline]] std::optional<Completion> take_watched(CompletionQueue& queue, bool is_first) {
  constexpr Duration kAdverseNap = std::chrono::microseconds(20);
  constexpr unsigned kMostSkippedPolls = 32;
  AdverseTiming* timing = AdverseTiming::of(queue.runtime);
  const bool may_skip =
      timing != nullptr && queue.channel == nullptr && ++queue.adverse_polls % kMostSkippedPolls != 0;
  std::unique_lock lock(queue.runtime, std::defer_lock);
  may_skip ? void(lock.try_lock()) : lock.lock();
  std::optional<Completion> taken;
  if (timing == nullptr) {
    if (queue.entries.empty() && is_first) queue.runtime.drive_from_poll(queue.entries);
    if (!queue.entries.empty()) taken = queue.entries.front();
  } else if (lock) {
    taken = take_adversely(queue, *timing);
  }
  if (taken) {
    queue.entries.pop();
    if (strict::Monitor* monitor = strict::monitor(queue)) monitor->handle_polled(queue.runtime, *taken);
  } else if (timing != nullptr && is_first) {
    if (lock) lock.unlock();
    os::nap(kAdverseNap);
  }
  return taken;
}

[[gnu::noinline]] int poll_watched(CompletionQueue& queue, int most, ibv_wc* out) {
  int count = 0;
  for (; count < most; ++count) {
    const auto taken = take_watched(queue, count == 0);
    if (!taken) break;
    translate_completion(*taken, out[count]);
  }
  return count;
}

int poll_completions(ibv_cq* cq, int most, ibv_wc* out) {
  CompletionQueue& queue = *CompletionQueue::of(cq);
  if (queue.is_watched) [[unlikely]] {
    return poll_watched(queue, most, out);
  }
  engine::CompletionQueue& entries = queue.entries;
  const std::lock_guard lock(queue.runtime);
  if (entries.empty()) queue.runtime.drive_from_poll(entries);
  int count = 0;
  for (; count < most && !entries.empty(); entries.pop()) translate_completion(entries.front(), out[count++]);
  return count;
}

/// The NIC's lock is not held between the steps, because the program may post there.
int take_next_completion(ibv_cq_ex* cq) {
  CompletionQueue& queue = *CompletionQueue::of(cq);
  if (queue.is_watched) [[unlikely]] {
    const auto taken = take_watched(queue, true);
    if (!taken) return ENOENT;
    queue.current = *taken;
  } else {
    const std::lock_guard lock(queue.runtime);
    if (queue.entries.empty()) queue.runtime.drive_from_poll(queue.entries);
    if (queue.entries.empty()) return ENOENT;
    queue.current = queue.entries.front();
    queue.entries.pop();
  }
  queue.wr_id = queue.current.id;
  queue.status = static_cast<ibv_wc_status>(queue.current.status);
  return 0;
}

/// The program calls ibv_end_poll only after a success.
int start_extended_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes) {
  if (attributes != nullptr && attributes->comp_mask != 0) [[unlikely]] {
    return status_of("ibv_start_poll", check_bits("comp_mask", attributes->comp_mask, 0));
  }
  runtime::Lock& lock = CompletionQueue::of(cq)->poll_lock;
  lock.lock();
  const int code = take_next_completion(cq);
  if (code != 0) lock.unlock();
  return code;
}

const Completion& polled(ibv_cq_ex* cq) { return CompletionQueue::of(cq)->current; }

uint64_t read_wall_clock(ibv_cq_ex* cq) {
  // One offset serves all completions, so that they keep their order. It follows a clock that is set forward.
  constexpr Duration kStep = std::chrono::milliseconds(1);
  static constinit std::atomic<Duration> offset = Duration::min() + kStep;
  const Duration wall_clock = std::chrono::system_clock::now().time_since_epoch();
  const Duration measured = wall_clock - os::now().time_since_epoch();
  if (measured > offset.load() + kStep) offset = measured;
  return (polled(cq).time.time_since_epoch() + offset.load()).count();
}

}  // namespace

void install_poll_calls(verbs_context& calls) { calls.context.ops.poll_cq = poll_completions; }

void install_extended_poll_calls(ibv_cq_ex& calls) {
  calls.start_poll = start_extended_poll;
  calls.next_poll = take_next_completion;
  calls.end_poll = [](ibv_cq_ex* cq) { CompletionQueue::of(cq)->poll_lock.unlock(); };
  calls.read_opcode = [](ibv_cq_ex* cq) { return static_cast<ibv_wc_opcode>(polled(cq).kind); };
  calls.read_byte_len = [](ibv_cq_ex* cq) { return polled(cq).length; };
  calls.read_imm_data = [](ibv_cq_ex* cq) { return immediate_of(polled(cq)); };
  calls.read_qp_num = [](ibv_cq_ex* cq) { return raw(polled(cq).queue_pair); };
  calls.read_src_qp = [](ibv_cq_ex* cq) { return raw(polled(cq).source_qp); };
  calls.read_wc_flags = [](ibv_cq_ex* cq) -> unsigned { return polled(cq).flags; };
  calls.read_sl = [](ibv_cq_ex* cq) { return service_level_of(polled(cq)); };
  calls.read_completion_ts = [](ibv_cq_ex* cq) -> uint64_t {
    return polled(cq).time.time_since_epoch().count();
  };
  calls.read_completion_wallclock_ns = read_wall_clock;
  calls.read_vendor_err = calls.read_slid = [](ibv_cq_ex* /*cq*/) -> uint32_t { return 0; };
  calls.read_dlid_path_bits = [](ibv_cq_ex* /*cq*/) -> uint8_t { return 0; };
}

}  // namespace verbena::nic::verbs
