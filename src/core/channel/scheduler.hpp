#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/channel/egress.hpp"

namespace verbena::channel {

struct ScheduleSettings {
  /// The most of one parcel that is posted in one turn. A framed message is never cut.
  uint32_t segment_bytes = 64 << 10;
  /// Nothing more is posted while this much is incomplete. It must cover the path's rate x round trip, and
  /// it is what an urgent message waits behind.
  uint32_t quota_bytes = 256 << 10;
};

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

  Outlet& outlet() { return outlet_; }
  void enqueue(Egress& egress, Parcel& parcel);
  /// Call after anything that may have made the channel ready.
  void review(Egress& egress) {
    if (egress.ready()) ready_.insert(egress);
  }
  /// Posts what the quota allows. Appends each channel that became empty and is to be closed then.
  void transmit(std::vector<ChannelId>& drained);
  /// Posts a frame, even if it has no records.
  void send_heartbeat();
  /// The oldest post is complete.
  void handle_completion();

  /// Finishes the channel's parcels, or the posted ones, as not sent.
  void abandon(Egress& egress);
  void abandon_posts();

  /// Parcels that are not wholly posted.
  uint64_t queued_parcels() const { return queued_parcels_; }
  /// Whether something waits for a completion before it can be posted.
  bool backlogged() const { return !ready_.empty() || outlet_.control.urgent(); }
  bool idle() const { return posts_.empty() && !backlogged(); }
  uint64_t posts_made() const { return posts_.tail_position(); }

 private:
  struct Posted {
    uint32_t bytes = 0;
    Parcel* finishes = nullptr;
  };

  bool may_post_data() const;
  void serve_front(std::vector<ChannelId>& drained);
  void add_to_frame(ChannelId channel, Parcel& parcel);
  uint32_t post_segment(Parcel& parcel);
  /// Moves the waiting records into frames. False if the send queue filled up first.
  bool write_control();
  FrameWriter& frame();
  void post_frame(Parcel* body = nullptr);
  void post(const Post& post, Parcel* finishes);

  ScheduleSettings settings_;
  Driver& driver_;
  std::span<std::byte> frame_memory_;
  Outlet outlet_;
  FairQueue ready_;
  std::optional<FrameWriter> frame_;  ///< In the slot of the next post.
  Ring<Posted> posts_{kMaxPosts};
  uint64_t posted_bytes_ = 0;
  uint64_t queued_parcels_ = 0;
};

}  // namespace verbena::channel
