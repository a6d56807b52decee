#pragma once

#include <memory>
#include <vector>

#include "core/base/random.hpp"
#include "nic/link/config.hpp"
#include "nic/link/counters.hpp"
#include "nic/link/outlet.hpp"

namespace verbena::nic::link {

/// Loses, duplicates, reorders, delays and paces the packets that a process sends, one packet at a time.
///
/// It holds copies. All outlets share one seeded stream and one wire of the given rate; a sender that is
/// ahead of that wire finds no room, as on a NIC, and loses nothing by it.
class FaultStage {
 public:
  FaultStage(const Faults& faults, Counters& counters)
      : faults_(faults), counters_(counters), random_(faults.seed) {}

  void change(const Faults& faults) { faults_ = faults; }

  /// An outlet in front of `next`. It must outlive neither, and what it holds is lost with it.
  std::unique_ptr<Outlet> wrap(Outlet& next);

  /// When to call release(). An outlet that had no room may have some afterwards.
  Time next_deadline() const;
  /// Sends what is due through the outlets behind.
  void release(Time now);
  bool empty() const { return next_deadline() == kNever; }

 private:
  class Gate;

  /// When a packet that is handed over at `now` has left the wire.
  Time serialise(const wire::Packet& packet, Time now);
  /// How many bytes the wire may be given now. 0 if it is too far ahead.
  uint32_t wire_room(Time now) const;

  Faults faults_;
  Counters& counters_;
  Random random_;
  Time wire_free_at_{};
  double wire_fraction_ = 0;  ///< Of a nanosecond, beyond `wire_free_at_`.
  std::vector<Gate*> gates_;
  std::vector<std::byte> burst_;
};

}  // namespace verbena::nic::link
