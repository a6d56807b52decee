#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/base/ring.hpp"
#include "core/engine/config.hpp"
#include "core/engine/host.hpp"
#include "core/wire/telemetry.hpp"

namespace verbena::engine {

/// How a sender's turn ended.
enum class Turn : uint8_t {
  kIdle,        ///< Nothing to send until it wakes itself.
  kMore,        ///< More to send.
  kMidMessage,  ///< More of the same message to send.
  kNeedsWindow  ///< More to send when the transmit queue's window opens.
};

/// A node of a circular list, alone when it is in none.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { unlink(); }

  bool alone() const { return next_ == this; }
  Link& next() const { return *next_; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }
  void link_before(Link& other) {
    previous_ = other.previous_;
    next_ = &other;
    previous_->next_ = other.previous_ = this;
  }

 private:
  Link* previous_ = this;
  Link* next_ = this;
};

/// Something that takes turns on a transmit queue: a requester, or a responder with READs to answer.
class Sender : public Link {
 public:
  /// Sends at most one wire::Batch. The sink has room for a packet.
  virtual Turn take_turn(PacketSink& sink, Time now) = 0;

 protected:
  ~Sender() = default;
};

/// Decides what leaves next on one transmit queue: finished control packets first, then senders in turn.
class TxQueue {
 public:
  /// `busy` is the word of TxQueues that has this transmit queue's bit.
  TxQueue(TxQueueId id, uint64_t& busy) : bit_(uint64_t{1} << static_cast<uint32_t>(id) % 64), busy_(busy) {}

  TxQueueConfig config;
  Duration probe_margin = Duration::max();  ///< What its senders have learnt; see ProbeTimer.

  /// Gives the sender a turn, unless it already waits for one.
  void wake(Sender& sender) {
    if (!sender.alone()) return;
    sender.link_before(ready_);
    mark_busy();
  }

  /// Queues a control packet that has no payload, for the caller to fill in. When the transmit queue has been
  /// stuck for so long that the queue is full, the oldest is lost, as it might be on the wire.
  wire::Packet& append_control();
  /// Makes the packet just appended carry a copy of `telemetry`, or `length` bytes for the caller to fill in.
  void attach_telemetry(const wire::Telemetry& telemetry);
  std::byte* attach_payload(uint32_t length);
  /// A packet's position lets its author amend it for as long as it has not left.
  uint64_t last_control_position() const { return control_.tail_position() - 1; }
  wire::Packet* find_control(uint64_t position) {
    return position - control_.head_position() < control_.size() ? &control_.at_position(position) : nullptr;
  }

  /// A round is over when each sender that was ready at its start has had a turn.
  void start_round() {
    round_end_.unlink();
    wake(round_end_);
  }
  bool round_is_over() const { return round_end_.alone(); }

  uint64_t window_used() const { return window_used_; }
  void change_window_use(uint64_t before, uint64_t after) {
    window_used_ += after - before;
    if (after < before && !starved_.alone()) mark_busy();
  }

  bool has_data() const { return !ready_.alone() || !payloads_.empty() || starved_may_go(); }
  bool has_packets() const { return !control_.empty() || has_data(); }
  void transmit(PacketSink& sink, Arbitration arbitration, Time now);

 private:
  struct RoundEnd final : Sender {
    Turn take_turn(PacketSink& /*sink*/, Time /*now*/) override { return Turn::kIdle; }
  };

  bool starved_may_go() const {
    return !starved_.alone() && (config.window_bytes == 0 || window_used_ < config.window_bytes);
  }
  void mark_busy() { busy_ |= bit_; }
  void pop_control();
  Turn give_turn(Sender& sender, PacketSink& sink, Time now) const;

  Link ready_;
  Link starved_;  ///< Those that found the window shut. They go first when it opens.
  Ring<wire::Packet> control_;
  Ring<std::vector<std::byte>> payloads_;
  Ring<wire::Telemetry> telemetry_;
  uint64_t window_used_ = 0;
  uint64_t bit_;
  uint64_t& busy_;
  RoundEnd round_end_;
};

class TxQueues {
 public:
  /// A transmit queue comes into being when it is first named.
  TxQueue& operator[](TxQueueId id) {
    TxQueue* tx_queue = find(id);
    return tx_queue != nullptr ? *tx_queue : create(id);
  }
  TxQueue* find(TxQueueId id) const {
    const auto index = static_cast<size_t>(id);
    return index < tx_queues_.size() ? tx_queues_[index].get() : nullptr;
  }
  std::span<const TxQueueId> busy();
  uint64_t busy_from(TxQueueId id) const {
    const auto index = static_cast<size_t>(id);
    return index / 64 < busy_.size() ? *busy_[index / 64] >> index % 64 : 0;
  }

 private:
  TxQueue& create(TxQueueId id);

  std::vector<std::unique_ptr<TxQueue>> tx_queues_;
  std::vector<std::unique_ptr<uint64_t>> busy_;  ///< A bit for each transmit queue that may have packets.
  std::vector<TxQueueId> reported_;
};

}  // namespace verbena::engine
