#pragma once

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
struct Outlet {
  ControlQueue control;
  /// Large messages are offered ahead, so that their places are known in time. Each takes memory at the
  /// receiver, so a channel goes beyond two only while all offers together are below the limit.
  uint64_t offered_bytes = 0;
  uint64_t offer_limit = 0;
};

/// The sending half of a channel: its parcels in order, and the credit that admits them.
///
///   head_ --> admitted --> admitted --> unadmitted_ --> ... --> tail_
class Egress : public Contender {
 public:
  explicit Egress(ChannelId channel) : channel_(channel) {}

  ChannelId channel() const { return channel_; }
  bool empty() const { return head_ == nullptr; }
  /// Whether the first parcel can be posted.
  bool ready() const { return head_ != unadmitted_ && (head_->placed || !needs_place(*head_)); }
  Parcel& front() const { return *head_; }

  void push(Parcel& parcel, Outlet& outlet);
  void pop(Outlet& outlet);
  /// Empties the queue. Gives the first of its parcels, which stay linked.
  Parcel* abandon();

  void handle_grant(uint32_t credit, Outlet& outlet);
  void handle_recall(Outlet& outlet);
  /// False if no offer was open.
  bool handle_place(Remote place);

  static bool needs_place(const Parcel& parcel) {
    return parcel.kind == Parcel::Kind::kMessage && parcel.size > kMaxFramedBytes;
  }

  bool close_when_empty = false;

 private:
  void admit(Outlet& outlet);
  void offer(Parcel& parcel, Outlet& outlet);
  void demand(uint32_t need, Outlet& outlet);

  ChannelId channel_;
  Parcel* head_ = nullptr;
  Parcel* unadmitted_ = nullptr;
  Parcel* tail_ = nullptr;
  Parcel* first_open_offer_ = nullptr;
  Parcel* last_open_offer_ = nullptr;
  uint64_t credit_ = 0;
  uint32_t grants_seen_ = 0;
  uint32_t need_ = 0;  ///< As last demanded, until the next grant.
  uint32_t offers_ = 0;
};

}  // namespace verbena::channel
