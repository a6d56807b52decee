#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/base/time.hpp"
#include "core/channel/credits.hpp"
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

enum class Side : uint8_t { kConnecting, kAccepting };

/// All channels to one peer, over one reliable queue pair. It has no clock, thread or device of its own, and
/// takes one caller at a time.
///
/// After a batch of calls, and after Driver::request_transmit(), the driver calls transmit(). When a call
/// fails, a work request fails or ended() holds, the driver stops the queue pair and then calls abort().
class Session final : private Debtor {
 public:
  /// `frame_memory` is kFrameMemoryBytes of registered memory.
  Session(const SessionSettings& settings, Side side, CreditPool& pool, Driver& driver,
          std::span<std::byte> frame_memory, Time now);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Whether the peer has told its limits.
  bool greeted() const { return peer_max_channels_ != 0; }
  uint32_t peer_max_message_bytes() const { return peer_max_message_bytes_; }
  size_t channel_count() const { return channels_.size(); }

  Result<ChannelId> open(Share share, void* owner);
  /// Finishes the parcel as not sent if either side has closed the channel.
  void send(ChannelId channel, Parcel& parcel);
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
  void handle_completion() { scheduler_.handle_completion(); }
  /// Fails if the peer has been silent for too long.
  Result<> handle_timers(Time now);
  Time next_deadline() const { return std::min(next_heartbeat_, next_silence_check_); }

  void transmit();
  /// Whether something waits for a completion before it can be posted.
  bool backlogged() const { return scheduler_.backlogged(); }
  /// Whether both sides have said goodbye, and ours has arrived.
  bool ended() const { return peer_left_ && goodbye_queued_ && scheduler_.idle(); }
  /// Whether all that the peer sent has arrived. It may disconnect now, which is then no failure.
  bool peer_left() const { return peer_left_; }
  bool said_goodbye() const { return goodbye_queued_; }
  /// Gives back every parcel, landing and credit. Only the destructor may follow.
  void abort();

 private:
  struct State {
    State(Debtor& debtor, ChannelId id) : egress(id), account(debtor, id) {}

    Egress egress;
    Account account;
    Ring<Landing> landings;
    void* owner = nullptr;  ///< Null once either side has closed.
    bool discarding = false;
    bool close_sent = false;
    bool close_received = false;
  };

  void grant(Account& account, uint32_t credit, bool urgent) override;
  void recall(Account& account) override;
  bool has_untaken(const Account& account) override;

  ControlQueue& control() { return scheduler_.outlet().control; }
  bool is_ours(ChannelId channel) const { return channel % 2 == next_channel_ % 2; }
  State* find(ChannelId channel);
  State& add(ChannelId channel, Share share);
  void advance_close(State& state);

  Result<> handle_record(const Record& record, std::span<const std::byte> payload);
  Result<> handle_greeting(const Record& record);
  Result<> handle_open(const Record& record);
  Result<> handle_for_sender(State& state, const Record& record);
  Result<> handle_for_receiver(State& state, const Record& record, std::span<const std::byte> payload);
  Result<> handle_data(State& state, std::span<const std::byte> payload);
  Result<> handle_offer(State& state, uint32_t size);
  Result<> handle_written(State& state);
  Result<> handle_demand(State& state, const Record& record);
  Result<> handle_close(State& state);

  SessionSettings settings_;
  CreditPool& pool_;
  Driver& driver_;
  Scheduler scheduler_;
  std::unordered_map<ChannelId, State> channels_;
  std::vector<ChannelId> drained_;
  ChannelId next_channel_;  ///< Odd on the connecting side. None is used twice.
  ChannelId last_peer_channel_ = 0;
  uint32_t own_channels_ = 0;

  bool hello_received_ = false;
  uint32_t peer_initial_credit_ = 0;
  uint32_t peer_max_message_bytes_ = 0;
  uint32_t peer_max_channels_ = 0;

  Duration heartbeat_interval_{0};
  Time next_heartbeat_ = kNever;
  uint64_t posts_at_heartbeat_ = 0;
  Time next_silence_check_ = kNever;
  uint32_t silent_checks_ = 0;
  Time last_timer_;

  bool leaving_ = false;
  bool goodbye_queued_ = false;
  bool peer_left_ = false;
};

}  // namespace verbena::channel
