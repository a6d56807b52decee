#pragma once

#include <array>
#include <cstdint>

#include "core/base/ring.hpp"
#include "core/channel/driver.hpp"

namespace verbena::channel {

/// The records that wait for one peer. They leave in order, ahead of any message.
class ControlQueue {
 public:
  /// A record that is not `urgent` waits for something to ride on.
  void push(const Record& record, bool urgent = true) {
    records_.push_back(record);
    urgent_ |= urgent;
  }
  void hurry() { urgent_ = !records_.empty(); }
  bool urgent() const { return urgent_; }
  bool empty() const { return records_.empty(); }
  size_t size() const { return records_.size(); }

  Record pop() {
    const Record record = records_.front();
    records_.pop_front();
    if (records_.empty()) urgent_ = false;
    return record;
  }

 private:
  Ring<Record> records_;
  bool urgent_ = false;
};

/// What the channels of one connection share while they prepare to send.
struct SharedEgress {
  ControlQueue control;
  /// Large messages are offered ahead, so that their places are known in time. Each takes memory at the
  /// receiver, so a channel goes beyond two only within its part of this limit. A channel sends no more than
  /// it has offered, so those of one priority that have offers divide the limit by weight.
  uint64_t offer_limit = 0;
  std::array<uint64_t, kPriorityLevels> offering_weights{};
};

/// The sending half of a channel: its submissions in order, and the credit that admits them.
///
///   head_ --> admitted --> admitted --> unadmitted_ --> ... --> tail_
class Egress : public Flow {
 public:
  explicit Egress(ChannelId channel) : channel_(channel) {}

  ChannelId channel() const { return channel_; }
  bool empty() const { return head_ == nullptr; }
  /// Whether the first submission can be posted.
  bool ready() const { return head_ != unadmitted_ && (head_->placed || !needs_place(*head_)); }
  Submission& front() const { return *head_; }

  /// Takes credit for a message that passes the queue by. False unless the queue is empty and there is
  /// enough.
  bool try_spend(uint64_t cost) {
    if (!empty() || cost > credit_) return false;
    credit_ -= cost;
    return true;
  }
  void push(Submission& submission, SharedEgress& shared);
  void pop(SharedEgress& shared);
  /// Empties the queue. Gives the first of its submissions, which stay linked.
  Submission* abandon();

  void handle_grant(uint32_t credit, SharedEgress& shared);
  void handle_recall(SharedEgress& shared);
  /// False if no offer was open.
  bool handle_place(Remote place);

  static bool needs_place(const Submission& submission) {
    return submission.kind == Submission::Kind::kMessage && submission.size > kMaxFramedBytes;
  }

  bool close_when_empty = false;

 private:
  void admit(SharedEgress& shared);
  bool may_offer(const SharedEgress& shared) const;
  void offer(Submission& submission, SharedEgress& shared);
  void demand(uint32_t need, SharedEgress& shared);

  ChannelId channel_;
  Submission* head_ = nullptr;
  Submission* unadmitted_ = nullptr;
  Submission* tail_ = nullptr;
  Submission* first_open_offer_ = nullptr;
  Submission* last_open_offer_ = nullptr;
  uint64_t credit_ = 0;
  uint64_t offered_bytes_ = 0;
  uint32_t grants_seen_ = 0;
  uint32_t need_ = 0;  ///< As last demanded, until the next grant.
  uint32_t offers_ = 0;
};

}  // namespace verbena::channel
