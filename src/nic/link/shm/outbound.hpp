#pragma once

#include <optional>

#include "nic/link/counters.hpp"
#include "nic/link/detour.hpp"
#include "nic/link/receiver.hpp"
#include "nic/link/rendezvous.hpp"
#include "nic/link/shm/ring.hpp"
#include "os/descriptor.hpp"
#include "os/mapping.hpp"
#include "os/poller.hpp"

namespace verbena::nic::link::shm {

/// The way to whichever process has one slot. It outlives that process, and connects to the next.
///
/// A full ring holds the sender back. If the peer is gone, or has long taken nothing, packets are lost
/// instead, as on a wire, so that datagrams to others do not wait behind them. If either process has nothing
/// to make a ring with, packets take the detour.
class Outbound final : public Outlet, public os::Watcher {
 public:
  /// `detour` may be null.
  Outbound(uint8_t slot, const Listener& own, Detour* detour, os::Poller& poller, Counters& counters,
           Receiver& receiver)
      : slot_(slot), own_(own), detour_(detour), poller_(poller), counters_(counters), receiver_(receiver) {}

  /// Makes the ring, or takes the detour. It fails if neither leads to a process of this user.
  Result<> connect(Time now);
  bool is_detoured() const { return detoured_at_.has_value(); }

  /// The packets that were dropped because the ring stayed full.
  uint32_t overruns() const { return overruns_; }

  void begin(Time now) override;
  bool send(const wire::Packet& packet) override { return send_batch({&packet, 1}) != 0; }
  size_t send_batch(wire::Batch batch) override;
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

  Result<> make_ring(bool has_detour);
  Result<> take_detour(const std::string& cause, Time now);
  void resend_by_detour();
  void handle_input() override;
  void begin_without_room(Time now);
  size_t send_without_room(wire::Batch batch);
  void explain_once(const std::string& cause);

  std::optional<Attachment> ring_;
  Time give_up_at_ = kNever;
  uint32_t overruns_ = 0;
  bool stuck_ = false;
  uint8_t slot_;
  const Listener& own_;
  Detour* detour_;
  std::optional<Time> detoured_at_;  ///< When it was last used, while packets take it.
  os::Poller& poller_;
  Counters& counters_;
  Receiver& receiver_;
  std::string explained_;
};

}  // namespace verbena::nic::link::shm
