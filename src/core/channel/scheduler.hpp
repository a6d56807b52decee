#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/channel/egress.hpp"
#include "core/channel/quota.hpp"

namespace verbena::channel {

/// Up to this size a copy into the frame is cheaper than a work request of its own.
inline constexpr uint32_t kMaxCopiedBytes = 1024;
/// The send queue's capacity that a session needs, and its registered memory for frames.
inline constexpr uint32_t kMaxPosts = 32;
inline constexpr size_t kFrameMemoryBytes = size_t{kMaxPosts} * kFrameHeadBytes;

/// Avatar's worker: feeds one queue pair from many channels, a segment at a time. Small messages and records
/// that wait together share a frame.
class Scheduler {
 public:
  Scheduler(const ScheduleSettings& settings, Driver& driver, std::span<std::byte> frame_memory);

  SharedEgress& shared() { return shared_; }
  void enqueue(Egress& egress, Submission& submission);
  /// Copies the message into the next frame, if it is small and nothing would go before it or hold it back.
  bool try_append(Egress& egress, std::span<const std::byte> message);
  /// Call after anything that may have made the channel ready.
  void review(Egress& egress) {
    if (egress.ready()) ready_.insert(egress);
  }
  /// Posts what the quota allows. Appends each channel that became empty and is to be closed then.
  void transmit(std::vector<ChannelId>& drained);
  /// Posts a frame, even if it has no records.
  void send_heartbeat();
  /// The oldest post is complete.
  void handle_completion(Time now);

  /// Finishes the channel's submissions, or the posted ones, as not sent.
  void abandon(Egress& egress);
  void abandon_posts();

  /// Submissions that are not wholly posted.
  uint64_t queued_submissions() const { return queued_submissions_; }
  /// Whether something waits for a completion before it can be posted.
  bool backlogged() const { return !ready_.empty() || shared_.control.urgent(); }
  bool idle() const { return posts_.empty() && !frame_ && !backlogged(); }
  uint64_t posts_made() const { return posts_.tail_position(); }

 private:
  struct Posted {
    uint32_t bytes = 0;
    Submission* finishes = nullptr;
  };

  bool may_post_data() const;
  void serve_front(std::vector<ChannelId>& drained);
  void add_to_frame(ChannelId channel, Submission& submission);
  uint32_t post_segment(Submission& submission);
  /// Moves the waiting records into frames. False if the send queue filled up first.
  bool write_control();
  FrameWriter& frame();
  void post_frame(Submission* body = nullptr);
  void post(const Post& post, Submission* finishes);

  Quota quota_;
  Driver& driver_;
  std::span<std::byte> frame_memory_;
  SharedEgress shared_;
  FairQueue ready_;
  std::optional<FrameWriter> frame_;  ///< In the slot of the next post.
  Ring<Posted> posts_{kMaxPosts};
  uint64_t posted_bytes_ = 0;
  uint64_t queued_submissions_ = 0;
};

}  // namespace verbena::channel
