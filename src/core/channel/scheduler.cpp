#include "core/channel/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "core/channel/credits.hpp"

namespace verbena::channel {
namespace {

/// Data leaves these free, so that the peer's grants and places never wait for our quota.
constexpr uint32_t kControlPosts = 4;

}  // namespace

Scheduler::Scheduler(const ScheduleSettings& settings, Driver& driver, std::span<std::byte> frame_memory)
    : settings_(settings), driver_(driver), frame_memory_(frame_memory) {
  outlet_.offer_limit = uint64_t{4} * settings.quota_bytes;
}

void Scheduler::enqueue(Egress& egress, Parcel& parcel) {
  ++queued_parcels_;
  egress.push(parcel, outlet_);
  review(egress);
}

bool Scheduler::may_post_data() const {
  return posted_bytes_ < settings_.quota_bytes && posts_.size() < kMaxPosts - kControlPosts;
}

void Scheduler::transmit(std::vector<ChannelId>& drained) {
  // Records go first: a channel's Open, and the Written of its previous message, must precede its data.
  while (!ready_.empty() && may_post_data() && write_control() && may_post_data()) serve_front(drained);
  if (frame_ || outlet_.control.urgent()) write_control();
  if (frame_) post_frame();
}

void Scheduler::serve_front(std::vector<ChannelId>& drained) {
  auto& egress = static_cast<Egress&>(ready_.front());
  Parcel& parcel = egress.front();
  const bool framed = parcel.kind == Parcel::Kind::kMessage && !Egress::needs_place(parcel);
  const uint32_t bytes = framed ? parcel.size : post_segment(parcel);
  if (framed || parcel.posted == parcel.size) {
    if (Egress::needs_place(parcel)) outlet_.control.push({RecordType::kWritten, egress.channel()});
    egress.pop(outlet_);
    --queued_parcels_;
    if (egress.empty() && egress.close_when_empty) drained.push_back(egress.channel());
  }
  ready_.charge_front(cost_of(bytes), egress.ready());
  if (framed) add_to_frame(egress.channel(), parcel);
}

void Scheduler::add_to_frame(ChannelId channel, Parcel& parcel) {
  const Record record{RecordType::kData, channel, {parcel.size}};
  const bool copied = parcel.size <= kMaxCopiedBytes;
  if (!frame().has_room(copied ? parcel.size : 0)) post_frame();
  if (copied) {
    frame().append(record, {parcel.data, parcel.size});
    driver_.finish(parcel, true);
  } else {
    frame().append(record);
    post_frame(&parcel);
  }
}

uint32_t Scheduler::post_segment(Parcel& parcel) {
  if (frame_) post_frame();
  const uint32_t offset = parcel.posted;
  const uint32_t bytes = std::min(parcel.size - offset, settings_.segment_bytes);
  parcel.posted += bytes;
  post({.verb = parcel.kind == Parcel::Kind::kRead ? Post::Verb::kRead : Post::Verb::kWrite,
        .body = {parcel.data + offset, bytes},
        .body_key = parcel.key,
        .remote = {parcel.remote.address + offset, parcel.remote.key}},
       parcel.posted == parcel.size ? &parcel : nullptr);
  return bytes;
}

bool Scheduler::write_control() {
  while (!outlet_.control.empty()) {
    if (frame_ && !frame_->has_room()) post_frame();
    if (posts_.size() == kMaxPosts) return false;
    frame().append(outlet_.control.pop());
  }
  return true;
}

void Scheduler::send_heartbeat() {
  if (posts_.size() < kMaxPosts && write_control()) post_frame();
}

FrameWriter& Scheduler::frame() {
  if (!frame_)
    frame_.emplace(frame_memory_.subspan(posts_made() % kMaxPosts * kFrameHeadBytes, kFrameHeadBytes));
  return *frame_;
}

void Scheduler::post_frame(Parcel* body) {
  Post send{.head = frame().bytes()};
  if (body != nullptr) {
    send.body = {body->data, body->size};
    send.body_key = body->key;
  }
  frame_.reset();
  post(send, body);
}

void Scheduler::post(const Post& post, Parcel* finishes) {
  const auto bytes = static_cast<uint32_t>(post.head.size() + post.body.size());
  posts_.push_back({bytes, finishes});
  posted_bytes_ += bytes;
  driver_.post(post);
}

void Scheduler::handle_completion() {
  const Posted done = posts_.front();
  posts_.pop_front();
  posted_bytes_ -= done.bytes;
  if (done.finishes != nullptr) driver_.finish(*done.finishes, true);
}

void Scheduler::abandon(Egress& egress) {
  ready_.erase(egress);
  for (Parcel* parcel = egress.abandon(); parcel != nullptr; --queued_parcels_) {
    driver_.finish(*std::exchange(parcel, parcel->next), false);
  }
}

void Scheduler::abandon_posts() {
  for (; !posts_.empty(); posts_.pop_front()) {
    if (Parcel* parcel = posts_.front().finishes) driver_.finish(*parcel, false);
  }
}

}  // namespace verbena::channel
