#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/time.hpp"
#include "core/channel/channel_table.hpp"
#include "core/channel/keepalive.hpp"
#include "core/channel/scheduler.hpp"

namespace verbena::channel {

/// No receiver may allow more.
inline constexpr uint32_t kMessageSizeLimit = 1 << 30;

struct SessionSettings {
  ScheduleSettings schedule;
  uint32_t max_message_bytes = 64 << 20;  ///< That the peer may send.
  uint32_t max_channels = 1 << 16;        ///< That the peer may have open.
  /// A peer that says nothing for this long is lost. 0 waits for ever.
  Duration peer_timeout = std::chrono::seconds(10);
};

/// All channels to one peer, over one reliable queue pair. It has no clock, thread or device of its own, and
/// takes one caller at a time.
///
/// After a batch of calls, and after Driver::request_transmit(), the driver calls transmit(). When a call
/// fails, a work request fails or ended() holds, the driver stops the queue pair and then calls abort().
class Session final : private CreditPeer {
 public:
  /// `frame_memory` is kFrameMemoryBytes of registered memory.
  Session(const SessionSettings& settings, Side side, CreditPool& pool, Driver& driver,
          std::span<std::byte> frame_memory, Time now);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Whether the peer has told its limits.
  bool greeted() const { return peer_.max_channels != 0; }
  uint32_t peer_max_message_bytes() const { return peer_.max_message_bytes; }
  size_t channel_count() const { return channels_.size(); }

  Result<ChannelId> open(Share share, void* owner);
  /// Finishes the submission as not sent if either side has closed the channel.
  void send(ChannelId channel, Submission& submission);
  /// Copies a small message straight into the next frame. False if it would have to wait, or fail.
  bool try_send(ChannelId channel, std::span<const std::byte> message);
  /// The application is done with a delivered message. Harmless once the channel is closed.
  void handled(ChannelId channel, uint32_t message_bytes);
  /// What is queued is still sent. Nothing more is delivered, and what was counts as handled.
  void close(ChannelId channel);
  /// Closes every channel, also those that the peer opens later. When what is queued has left, the
  /// two sides tell each other that the connection is over.
  void say_goodbye();

  /// Takes any bytes. A failure names what the peer did wrong.
  Result<> handle_frame(std::span<const std::byte> frame);
  /// The oldest post succeeded.
  void handle_completion(Time now) { scheduler_.handle_completion(now); }
  /// Fails if the peer has been silent for too long.
  Result<> handle_timers(Time now);
  Time next_deadline() const { return keepalive_.next_deadline(); }

  void transmit();
  /// Whether something waits for a completion before it can be posted.
  bool backlogged() const { return scheduler_.backlogged(); }
  /// Whether both sides have said goodbye, and ours has arrived.
  bool ended() const { return peer_left_ && goodbye_queued_ && scheduler_.idle(); }
  /// Whether all that the peer sent has arrived. It may disconnect now, which is then no failure.
  bool peer_left() const { return peer_left_; }
  bool said_goodbye() const { return goodbye_queued_; }
  /// Gives back every submission, buffer and credit. Only the destructor may follow.
  void abort();

 private:
  struct PeerLimits {
    bool hello_received = false;
    uint32_t initial_credit = 0;
    uint32_t max_message_bytes = 0;
    uint32_t max_channels = 0;
  };

  void grant(Account& account, uint32_t credit, bool urgent) override;
  void recall(Account& account) override;
  bool has_untaken(const Account& account) override;

  ControlQueue& control() { return scheduler_.shared().control; }
  void set_up(Duplex& channel, Share share);
  void advance_close(Duplex& channel);

  Result<> handle_record(const Record& record, std::span<const std::byte> payload);
  Result<> handle_greeting(const Record& record);
  Result<> handle_open(const Record& record);
  Result<> handle_for_sender(Egress& egress, const Record& record);
  Result<> handle_for_receiver(Duplex& channel, const Record& record, std::span<const std::byte> payload);

  Driver& driver_;
  uint32_t max_channels_;
  Scheduler scheduler_;
  SharedIngress ingress_;
  ChannelTable channels_;
  Keepalive keepalive_;
  PeerLimits peer_;
  std::vector<ChannelId> drained_;

  bool leaving_ = false;
  bool goodbye_queued_ = false;
  bool peer_left_ = false;
};

}  // namespace verbena::channel
