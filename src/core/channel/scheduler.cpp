#include "core/channel/scheduler.hpp"

#include <algorithm>
#include <utility>

#include "core/channel/credits.hpp"

namespace verbena::channel {
namespace {

/// Data leaves these free, so that the peer's grants and places never wait for our quota.
constexpr uint32_t kControlPosts = 4;
constexpr uint64_t kQuotasOffered = 4;

}  // namespace

Scheduler::Scheduler(const ScheduleSettings& settings, Driver& driver, std::span<std::byte> frame_memory)
    : quota_(settings), driver_(driver), frame_memory_(frame_memory) {
  shared_.offer_limit = kQuotasOffered * quota_.bytes();
}

void Scheduler::enqueue(Egress& egress, Submission& submission) {
  ++queued_submissions_;
  egress.push(submission, shared_);
  review(egress);
}

bool Scheduler::try_append(Egress& egress, std::span<const std::byte> message) {
  if (message.size() > kMaxCopiedBytes || !ready_.empty() || !write_control() || !may_post_data() ||
      !egress.try_spend(cost_of(message.size()))) {
    return false;
  }
  if (!frame().has_room(message.size())) post_frame();
  frame().append_data(egress.channel(), message.size(), message);
  return true;
}

bool Scheduler::may_post_data() const {
  return posted_bytes_ < quota_.bytes() && posts_.size() < kMaxPosts - kControlPosts;
}

void Scheduler::transmit(std::vector<ChannelId>& drained) {
  // Records go first: a channel's Open, and the Written of its previous message, must precede its data.
  while (!ready_.empty() && may_post_data() && write_control() && may_post_data()) serve_front(drained);
  if (frame_ || shared_.control.urgent()) write_control();
  if (frame_) post_frame();
}

void Scheduler::serve_front(std::vector<ChannelId>& drained) {
  auto& egress = static_cast<Egress&>(ready_.front());
  Submission& submission = egress.front();
  const bool framed = submission.kind == Submission::Kind::kMessage && !Egress::needs_place(submission);
  const uint32_t bytes = framed ? submission.size : post_segment(submission);
  if (framed || submission.posted == submission.size) {
    if (Egress::needs_place(submission)) shared_.control.push({RecordType::kWritten, egress.channel()});
    egress.pop(shared_);
    --queued_submissions_;
    if (egress.empty() && egress.close_when_empty) drained.push_back(egress.channel());
  }
  ready_.charge_front(cost_of(bytes), egress.ready());
  if (framed) add_to_frame(egress.channel(), submission);
}

void Scheduler::add_to_frame(ChannelId channel, Submission& submission) {
  const bool copied = submission.size <= kMaxCopiedBytes;
  if (!frame().has_room(copied ? submission.size : 0)) post_frame();
  if (copied) {
    frame().append_data(channel, submission.size, {submission.data, submission.size});
    driver_.finish(submission, true);
  } else {
    frame().append_data(channel, submission.size, {});
    post_frame(&submission);
  }
}

uint32_t Scheduler::post_segment(Submission& submission) {
  if (frame_) post_frame();
  const uint32_t offset = submission.posted;
  const uint32_t bytes = std::min(submission.size - offset, quota_.segment_bytes());
  submission.posted += bytes;
  post({.verb = submission.kind == Submission::Kind::kRead ? Post::Verb::kRead : Post::Verb::kWrite,
        .body = {submission.data + offset, bytes},
        .body_key = submission.key,
        .remote = {submission.remote.address + offset, submission.remote.key}},
       submission.posted == submission.size ? &submission : nullptr);
  return bytes;
}

bool Scheduler::write_control() {
  while (!shared_.control.empty()) {
    if (frame_ && !frame_->has_room()) post_frame();
    if (posts_.size() == kMaxPosts) return false;
    frame().append(shared_.control.pop());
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

void Scheduler::post_frame(Submission* body) {
  Post send{.head = frame().bytes()};
  if (body != nullptr) {
    send.body = {body->data, body->size};
    send.body_key = body->key;
  }
  frame_.reset();
  post(send, body);
}

void Scheduler::post(const Post& post, Submission* finishes) {
  const auto bytes = static_cast<uint32_t>(post.head.size() + post.body.size());
  posts_.push_back({bytes, finishes});
  posted_bytes_ += bytes;
  driver_.post(post);
}

void Scheduler::handle_completion(Time now) {
  const Posted done = posts_.front();
  posts_.pop_front();
  posted_bytes_ -= done.bytes;
  quota_.handle_completion(done.bytes, posted_bytes_, !ready_.empty(), now);
  shared_.offer_limit = kQuotasOffered * quota_.bytes();
  if (done.finishes != nullptr) driver_.finish(*done.finishes, true);
}

void Scheduler::abandon(Egress& egress) {
  ready_.erase(egress);
  for (Submission* submission = egress.abandon(); submission != nullptr; --queued_submissions_) {
    driver_.finish(*std::exchange(submission, submission->next), false);
  }
}

void Scheduler::abandon_posts() {
  for (; !posts_.empty(); posts_.pop_front()) {
    if (Submission* submission = posts_.front().finishes) driver_.finish(*submission, false);
  }
}

}  // namespace verbena::channel
