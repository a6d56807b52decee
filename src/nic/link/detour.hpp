#pragma once

#include <algorithm>
#include <utility>

#include "nic/link/directory.hpp"
#include "nic/link/outlet.hpp"

namespace verbena::nic::link {

/// The hop limit of a packet that came over UDP to the wrong process, and crosses a ring to the right one.
inline constexpr uint8_t kHandedOn = 0;

/// The way over UDP to the processes of this host that no ring can be made to.
class Detour final : public Outlet {
 public:
  Detour(Outlet& udp, Directory& directory, Time& udp_used_at)
      : udp_(udp), directory_(directory), udp_used_at_(udp_used_at) {}

  bool reaches(uint8_t slot) const { return directory_.has_udp(slot); }
  /// Tells the process to expect it.
  Result<> open_to(uint8_t slot) {
    has_been_taken_ = true;
    return directory_.announce_detour(slot);
  }
  bool has_been_taken() const { return has_been_taken_; }

  void begin(Time now) override {
    udp_used_at_ = now;
    udp_.begin(now);
    take_room_of(udp_);
  }
  bool send(const wire::Packet& packet) override {
    room_packets -= std::min(room_packets, packet.count);
    // The one would seem to be ours, and the other would reach each member that has a ring twice.
    if (packet.path.hop_limit == kHandedOn || packet.path.destination.is_multicast()) return true;
    // A process without --address has a socket only at its home.
    if (std::exchange(destination_, packet.path.destination) != packet.path.destination) {
      home_ = directory_.home_of(destination_).value_or(destination_);
    }
    wire::Packet to_home = packet;
    to_home.path.destination = home_;
    const bool readable = udp_.send(to_home);
    take_room_of(udp_);
    return readable;
  }
  void flush() override { udp_.flush(); }

 private:
  Outlet& udp_;
  Directory& directory_;
  Time& udp_used_at_;
  wire::Address destination_;
  wire::Address home_;
  bool has_been_taken_ = false;
};

}  // namespace verbena::nic::link
