#pragma once

#include "core/base/time.hpp"
#include "core/engine/host.hpp"

namespace verbena::nic::link {

/// A way out: a peer's ring, the UDP socket, or a stage in front of one.
///
/// The caller does begin(), then send() for as long as there is room, then flush(). Outside that order, or
/// without room, the port may still send one packet; an outlet that cannot take it counts it undeliverable.
class Outlet : public engine::PacketSink {
 public:
  Outlet() = default;
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  virtual ~Outlet() = default;

  /// Brings the room up to date. It must be bounded, so that the sender also gets to receive.
  virtual void begin(Time now) = 0;
  /// Everything sent so far leaves.
  virtual void flush() = 0;

 protected:
  /// For a stage: its room is that of the outlet behind it.
  void take_room_of(const Outlet& next) {
    room_packets = next.room_packets;
    room_bytes = next.room_bytes;
  }
};

}  // namespace verbena::nic::link
