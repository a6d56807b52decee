#include "lib/channels/device.hpp"

#include <algorithm>
#include <utility>

#include "core/channel/scheduler.hpp"

namespace verbena::lib {
namespace {

/// A smaller message is copied out, so that it does not pin a whole receive buffer.
constexpr size_t kLendFromBytes = 4 << 10;

}  // namespace

Device::Device(verbs::Domain domain)
    : domain_(std::move(domain)), registered_(domain_.get(), IBV_ACCESS_LOCAL_WRITE) {}

Device::~Device() {
  receives_.reset();
  for (Buffer* buffer : slots_) BufferPool::put_back(buffer);
}

Result<std::unique_ptr<Device>> Device::open(ibv_context* context, const EndpointOptions& options) {
  auto domain = verbs::own<verbs::Domain>(ibv_alloc_pd(context), "allocate a protection domain");
  if (!domain) return failure_of(domain);
  auto device = std::make_unique<Device>(std::move(*domain));
  if (auto created = device->create_queues(options); !created) return failure_of(created);
  for (uint32_t slot = 0; slot < options.receive_buffers; ++slot) {
    const auto buffer = device->registered_.take(channel::kMaxFrameBytes);
    if (!buffer) return failure_of(buffer);
    device->slots_.push_back(*buffer);
    if (auto posted = device->repost(slot); !posted) return failure_of(posted);
  }
  return device;
}

Result<> Device::create_queues(const EndpointOptions& options) {
  ibv_context* context = domain_->context;
  ibv_device_attr limits{};
  if (auto known = verbs::check(ibv_query_device(context, &limits), "query the device"); !known) return known;
  const int64_t room = (int64_t{limits.max_cqe} - options.receive_buffers) / channel::kMaxPosts;
  max_queue_pairs_ = std::clamp<int64_t>(room, 1, options.max_connections);

  auto notifications = verbs::create_completion_channel(context);
  if (!notifications) return failure_of(notifications);
  notifications_ = std::move(*notifications);
  const uint32_t capacity = options.receive_buffers + max_queue_pairs_ * channel::kMaxPosts;
  completions_.reset(ibv_create_cq(context, capacity, nullptr, notifications_.get(), 0));
  if (!completions_) return verbs::cannot("create a completion queue");
  auto receives = verbs::create_shared_receive_queue(domain(), options.receive_buffers);
  if (!receives) return failure_of(receives);
  receives_ = std::move(*receives);
  return {};
}

std::span<const std::byte> Device::open_frame(const ibv_wc& completion) {
  open_slot_ = completion.wr_id;
  // A WRITE with immediate data takes a receive too, and puts nothing in it.
  const auto frame =
      slots_[open_slot_]->memory.first(completion.opcode == IBV_WC_RECV ? completion.byte_len : 0);
  open_frame_end_ = std::to_address(frame.end());
  return frame;
}

Result<Buffer*> Device::keep(std::span<const std::byte> payload) {
  // Once lent, the buffer may be reused at any time, so nothing of the frame must be left to read.
  const bool lend = payload.size() >= kLendFromBytes && std::to_address(payload.end()) == open_frame_end_;
  auto fresh = lend ? registered_.take(channel::kMaxFrameBytes) : plain_.take(payload.size());
  if (!fresh) return fresh;
  if (!lend) {
    std::copy(payload.begin(), payload.end(), (*fresh)->data);
    return fresh;
  }
  Buffer* lent = std::exchange(slots_[open_slot_], *fresh);
  lent->data += payload.data() - lent->data;
  lent->size = payload.size();
  return lent;
}

Result<> Device::repost(uint64_t slot) {
  return verbs::post_receive(receives(), slot, slots_[slot]->memory, slots_[slot]->key);
}

void Device::arm() {
  if (!armed_) armed_ = ibv_req_notify_cq(completions(), 0) == 0;
}

void Device::take_notifications() {
  if (verbs::take_notification(notifications_.get())) armed_ = false;
}

}  // namespace verbena::lib
