#pragma once

#include <algorithm>
#include <bitset>
#include <optional>
#include <vector>

#include "core/wire/framing.hpp"
#include "nic/link/directory.hpp"
#include "nic/link/udp/own_senders.hpp"

namespace verbena::nic::link::udp {

/// Which of the packets that came over UDP a port takes.
class Admission {
 public:
  /// `is_open_to_all`: the user gave --address.
  Admission(const Directory& directory, uid_t user, bool is_open_to_all) : directory_(directory) {
    if (!is_open_to_all) own_senders_.emplace(user);
  }

  bool admits_sender(const wire::Path& path, Time now) {
    // Only this user can have a socket beside ours.
    const bool is_neighbour = path.source == directory_.own_home() && path.source_port == wire::kRocePort;
    return !own_senders_ || is_neighbour || own_senders_->sent(path, now);
  }

  /// A queue pair has connected over shared memory to the process in `slot`, or with 0, over UDP.
  void note_connection(wire::Qpn local, const wire::Address& peer, uint8_t slot) {
    const Peer named = slot != 0 ? Peer(slot, peer) : Peer();
    const auto index = static_cast<uint16_t>(std::ranges::find(peers_, named) - peers_.begin());
    if (index == peers_.size()) peers_.push_back(named);
    peer_of_[raw(local) % peer_of_.size()] = index;
  }

  /// The source that the queue pair should see. Nothing if it is connected over shared memory, unless its
  /// peer has had to take the Detour.
  std::optional<wire::Address> admitted_source(const wire::Packet& packet) {
    const auto& [slot, peer] = peers_[peer_of_[raw(packet.destination_qp) % peer_of_.size()]];
    if (slot == 0 || wire::service_of(packet.opcode) == wire::Service::kDatagram) return packet.path.source;
    // A detour is remembered, since its last packets may be read after its process has gone.
    if (directory_.has_detour_from(slot)) {
      detoured_[slot] = true;
    } else if (!detoured_[slot] || directory_.has_udp(slot)) {
      return std::nullopt;
    }
    const bool is_from_peer = packet.path.source == peer || packet.path.source == kLoopback4;
    return is_from_peer ? std::optional(peer) : std::nullopt;
  }

 private:
  using Peer = std::pair<uint8_t, wire::Address>;

  const Directory& directory_;
  std::optional<OwnSenders> own_senders_;
  std::vector<Peer> peers_{Peer()};
  /// For each queue-pair number of this slot, an index into `peers_`.
  std::vector<uint16_t> peer_of_ = std::vector<uint16_t>(1 << 16);
  std::bitset<256> detoured_;
};

}  // namespace verbena::nic::link::udp
