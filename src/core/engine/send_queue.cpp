#include "core/engine/send_queue.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <new>

namespace verbena::engine {
namespace {

constexpr uint32_t aligned(size_t bytes) {
  return (bytes + alignof(Work) - 1) / alignof(Work) * alignof(Work);
}

uint64_t total_length(std::span<const Segment> segments) {
  uint64_t total = 0;
  for (const Segment& segment : segments) total += segment.length;
  return total;
}

bool has_valid_length(const Work& work, uint64_t length) {
  return length <= kMaxMessageBytes && (!work.is_atomic() || length >= sizeof(uint64_t));
}

bool is_offered(QueuePairType type, Verb verb) {
  if (type == QueuePairType::kRc) return verb <= Verb::kSendInvalidate || verb == Verb::kAtomicWrite;
  if (type == QueuePairType::kUd) return verb == Verb::kSend || verb == Verb::kSendImmediate;
  return verb <= Verb::kSendImmediate || verb == Verb::kLocalInvalidate || verb == Verb::kBindWindow;
}

}  // namespace

SendQueue::SendQueue(const QueuePairSpec& spec)
    : mask_(std::bit_ceil(spec.send_capacity) - 1),
      body_offset_(aligned(sizeof(Work) + (spec.type == QueuePairType::kUd ? sizeof(DatagramTarget) : 0))),
      stride_(body_offset_ + aligned(std::max({spec.max_send_segments * sizeof(Segment),
                                               size_t{spec.max_inline}, sizeof(WindowBinding)}))),
      slots_(std::make_unique_for_overwrite<std::byte[]>((size_t{mask_} + 1) * stride_)) {}

void SendQueue::push(const SendRequest& request) {
  std::byte* slot = &slots_[(tail_++ & mask_) * stride_];
  Work& work = *new (slot) Work{.id = request.id,
                                .verb = request.verb,
                                .flags = request.flags,
                                .status = request.forced_status,
                                .immediate = request.immediate,
                                .remote_key = request.remote_key,
                                .remote_address = request.remote_address,
                                .operand = request.operand,
                                .compare = request.compare,
                                .body_offset = body_offset_};
  if (body_offset_ > sizeof(Work)) new (slot + sizeof(Work)) DatagramTarget(*request.datagram);
  std::byte* body = slot + body_offset_;

  if (!carries_data(work.verb)) [[unlikely]] {
    work.flags &= ~kInline;
    if (work.verb == Verb::kBindWindow) new (body) WindowBinding(*request.binding);
    if (work.verb == Verb::kAtomicWrite) {
      work.flags |= kInline;
      work.length = sizeof work.operand;
      std::memcpy(body, &work.operand, sizeof work.operand);
    }
    if (!work.fetches()) return;
  }

  uint64_t length = 0;
  for (const Segment& segment : request.segments) {
    if (segment.length == 0) continue;
    if (work.is_inline()) {
      // The poster's own thread reads this, so a bad address is its fault as in any other call.
      std::memcpy(body + length, reinterpret_cast<const void*>(segment.address), segment.length);
    } else {
      new (body + work.segment_count++ * sizeof(Segment)) Segment(segment);
    }
    length += segment.length;
  }
  work.length = length;
  if (!has_valid_length(work, length)) [[unlikely]] {
    work.status = Status::kLocalLengthError;
  }
  if (work.is_atomic()) work.length = sizeof(uint64_t);
}

std::string fault_at_post(const Work& work) {
  const uint64_t length = total_length(work.segments());
  if (has_valid_length(work, length)) return "a fault on cue";
  return length < sizeof(uint64_t)
             ? fmt::format("an atomic operation needs 8 bytes for its result, and sg_list has {}", length)
             : fmt::format("it has {} bytes, and the most is 2 GiB", length);
}

Result<> check_request(const QueuePairSpec& spec, const SendRequest& request) {
  if (!is_offered(spec.type, request.verb)) {
    return refuse(EINVAL, "opcode {} does not exist on this type of queue pair",
                  static_cast<int>(request.verb));
  }
  if (spec.type == QueuePairType::kUd && request.datagram == nullptr) {
    return refuse(EINVAL, "a datagram needs an address handle");
  }
  if (request.verb == Verb::kBindWindow && request.binding == nullptr) {
    return refuse(EINVAL, "a bind needs a window");
  }
  if ((request.flags & kInline) != 0 && carries_data(request.verb)) {
    const uint64_t length = total_length(request.segments);
    if (length <= spec.max_inline) return {};
    return refuse(EINVAL, "{} bytes of inline data exceed max_inline_data, {}", length, spec.max_inline);
  }
  if (request.segments.size() > spec.max_send_segments) {
    return refuse(EINVAL, "the request has {} segments, and max_send_sge is {}", request.segments.size(),
                  spec.max_send_segments);
  }
  return {};
}

}  // namespace verbena::engine
