#pragma once

#include <algorithm>
#include <optional>

#include "nic/link/counters.hpp"
#include "nic/link/outlet.hpp"
#include "nic/link/receiver.hpp"
#include "nic/link/shm/ring.hpp"
#include "os/descriptor.hpp"
#include "os/mapping.hpp"
#include "os/poller.hpp"

namespace verbena::nic::link::shm {

/// The way to whichever process has one slot. It outlives that process, and connects to the next.
///
/// A full ring holds the sender back. If the peer is gone, or has long taken nothing, packets are lost
/// instead, as on a wire, so that the queue pairs' own time-outs run.
class Outbound final : public Outlet, public os::Watcher {
 public:
  Outbound(uint8_t slot, bool places_writes, os::Poller& poller, Counters& counters, Receiver& receiver)
      : slot_(slot),
        places_writes_(places_writes),
        lends_(places_writes && receiver.lends_payloads()),
        poller_(poller),
        counters_(counters),
        receiver_(receiver) {}

  /// Whether a process of this user has the slot.
  Result<> connect();

  void begin(Time now) override;
  bool send(const wire::Packet& packet) override;
  void flush() override;

  Time next_deadline() const { return std::min(patience_ends(), doorbell_due_at_); }
  void handle_timer(Time now);
  /// Rings now, if a placed WRITE was left for the peer's program to find.
  void ring_owed_doorbell() {
    if (doorbell_due_at_ != kNever) wake_reader();
  }
  /// Whether the peer is fetching a loan, and asks for a part of it to be pushed.
  bool is_asked_for_help() const {
    return connection_ && connection_->lender.has_loans() &&
           connection_->memory.loans.help.state.load(std::memory_order_relaxed) == GrantSlot::kOffered;
  }
  /// True if it did.
  bool help_reader();
  /// On return the peer reads no payload that was lent to it. Those that it had not fetched are lost.
  void recall_loans();
  /// If the ring is full, asks for a doorbell when it has room.
  void watch_for_room();

 private:
  struct Connection {
    os::Descriptor socket;
    os::Mapping mapping;
    RingMemory& memory;
    RingWriter writer;
    pid_t reader = 0;  ///< 0 if WRITEs cannot be placed there.
    uint32_t requests_end = 0;
    Lender lender;
  };

  /// When a full ring will be given up on. kNever if it is not full.
  Time patience_ends() const { return stuck_ ? kNever : give_up_at_; }
  void handle_input() override;
  bool send_write(const wire::Packet& burst);
  bool place(const wire::Packet& write);
  /// Always false.
  bool note_refusal();
  void wake_reader();
  void begin_without_room(Time now);
  void explain_once(const std::string& cause);

  std::optional<Connection> connection_;
  Time give_up_at_ = kNever;
  Time doorbell_due_at_ = kNever;
  Time now_;
  bool stuck_ = false;
  bool written_ = false;
  uint8_t slot_;
  bool places_writes_;
  bool lends_;
  os::Poller& poller_;
  Counters& counters_;
  Receiver& receiver_;
  std::string explained_;
};

}  // namespace verbena::nic::link::shm
