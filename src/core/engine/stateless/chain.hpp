#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "core/base/ring.hpp"
#include "core/engine/reliable/throttle.hpp"
#include "core/engine/stateless/control_channel.hpp"

namespace verbena::engine::stateless {

/// What the parts of a client share.
struct ClientLink {
  QueuePair& queue_pair;
  const Route route;
  Context context;
  ControlChannel channel;
  bool renewing = false;  ///< The token is void, and a new one has been asked for.
};

/// One put or get.
struct Step {
  uint64_t request = 0;  ///< The owner's position of the request that it is part of.
  uint32_t request_offset = 0;
  uint32_t length = 0;
  Target target;
  uint32_t target_offset = 0;
  bool is_put = false;
  bool granted = false;
  bool last = false;
  uint64_t ticket = 0;  ///< Kept for the round, so that a probe is an exact copy.

  /// Aims at the grant that has byte `request_offset`, and stops where that ends. There must be one.
  void aim_at_grants(std::span<const std::byte> grants);
};

/// A client's sequence of puts and gets, which the server runs in order. Recovery is go-back-N in rounds:
/// after going back, the answers of earlier rounds do not count.
class Chain final : Sender, Timed {
 public:
  class Owner {
   public:
    /// False if there is none for now. The step is the owner's to fill in.
    virtual bool next_step(Step& step, Time now) = 0;
    /// Points the packet at the bytes of a put. False if they cannot be read.
    virtual bool load(const Step& step, wire::Packet& packet) = 0;
    virtual void handle_unreadable(const Step& step, Time now) = 0;
    /// In order, once each. `bytes` are a get's. False if they cannot be taken yet, which pauses the chain.
    virtual bool finish(const Step& step, const std::byte* bytes, Time now) = 0;
    /// The server refused the oldest step. The chain is paused.
    virtual void handle_refusal(const Step& step, Verdict verdict, Time now) = 0;

   protected:
    ~Owner() = default;
  };

  Chain(ClientLink& link, Owner& owner, bool for_server);

  void wake() { tx_queue_.wake(*this); }
  bool empty() const { return steps_.empty(); }
  void handle_answer(const wire::Packet& packet, const DataHeader& header, Time now);
  void go_back(Time now);
  void resume() {
    paused_ = false;
    wake();
  }
  void rouse(Time now);
  void stop();
  FlowState flow_state() const { return throttle_.state(timer_.round_trip); }

 private:
  Turn take_turn(PacketSink& sink, Time now) override;
  void handle_timer(Time now) override;
  /// How the turn ends if something holds the next packet back.
  std::optional<Turn> held_back(Time now);
  bool send(uint64_t position, bool must_ask, PacketSink& sink, Time now);
  /// Finishes the steps before `end`. False if it went back, or the queue pair failed.
  bool finish_until(uint64_t end, const wire::Packet& answer, Time now);
  /// A packet or its answer was lost.
  void handle_gap(Time now);
  uint64_t answered() const { return sequence_.acknowledged; }
  bool stopped() const { return link_.queue_pair.state() == State::kError; }

  ClientLink& link_;
  Owner& owner_;
  TxQueue& tx_queue_;
  const bool for_server_;
  bool paused_ = false;
  bool probe_due_ = false;
  uint16_t round_ = 0;
  uint32_t since_ack_request_ = 0;
  Ring<Step> steps_;
  GoBackN sequence_;  ///< Of positions among the steps.
  uint64_t next_bytes_ = 0;
  uint64_t answered_bytes_ = 0;
  uint64_t last_put_ = 0;  ///< When the server ran the last put that it has answered.
  ResendTimer timer_;
  Throttle throttle_;
};

}  // namespace verbena::engine::stateless
