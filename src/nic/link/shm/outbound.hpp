#pragma once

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
  Outbound(uint8_t slot, os::Poller& poller, Counters& counters, Receiver& receiver)
      : slot_(slot), poller_(poller), counters_(counters), receiver_(receiver) {}

  /// Whether a process of this user has the slot.
  Result<> connect();

  void begin(Time now) override;
  bool send(const wire::Packet& packet) override;
  void flush() override;

  /// When a full ring will be given up on. kNever if it is not full.
  Time next_deadline() const { return stuck_ ? kNever : give_up_at_; }
  void handle_timer(Time now);
  /// If the ring is full, asks for a doorbell when it has room.
  void watch_for_room();

 private:
  struct Attachment {
    os::Descriptor socket;
    os::Mapping mapping;
    RingMemory& memory;
    RingWriter writer;
  };

  void handle_input() override;
  void begin_without_room(Time now);
  void explain_once(const std::string& cause);

  std::optional<Attachment> ring_;
  Time give_up_at_ = kNever;
  bool stuck_ = false;
  uint8_t slot_;
  os::Poller& poller_;
  Counters& counters_;
  Receiver& receiver_;
  std::string explained_;
};

}  // namespace verbena::nic::link::shm
