#include "nic/rdma_cm/peer_watch.hpp"

namespace verbena::nic::rdma_cm {
namespace {

constexpr Duration kPeerCheckInterval = std::chrono::milliseconds(500);
/// Between seeing a peer gone and saying so, which lets its last messages arrive first.
constexpr Duration kLastWordsDelay = std::chrono::milliseconds(100);

}  // namespace

void PeerWatch::watch(const cm::Connection& connection, Time now) {
  const uint8_t slot = cm::process_of(connection.peer_id);
  const auto incarnation = runtime_.incarnation(connection.path.destination, slot);
  if (!incarnation) return;
  if (peers_.empty()) next_check_ = now + kPeerCheckInterval;
  Peer& peer = peers_[{connection.path.destination, slot}];
  peer.incarnations[connection.id] = *incarnation;
  peer.last_seen = incarnation;
}

void PeerWatch::unwatch(const cm::Connection& connection) {
  const auto peer = peers_.find({connection.path.destination, cm::process_of(connection.peer_id)});
  if (peer == peers_.end()) return;
  peer->second.incarnations.erase(connection.id);
  if (peer->second.incarnations.empty()) peers_.erase(peer);
}

std::vector<cm::CommunicationId> PeerWatch::poll_orphans(Time now) {
  std::vector<cm::CommunicationId> orphans;
  if (now < next_deadline()) return orphans;
  next_check_ = now + kPeerCheckInterval;
  for (auto& [name, peer] : peers_) {
    // The DREQ that a kernel would send crosses no partition.
    if (runtime_.is_cut_from(name.first)) continue;
    const std::optional<uint64_t> seen = peer.last_seen;
    std::erase_if(peer.incarnations, [&](const auto& entry) {
      if (entry.second != seen) orphans.push_back(entry.first);
      return entry.second != seen;
    });
    peer.last_seen = runtime_.incarnation(name.first, name.second);
    if (peer.last_seen != seen) next_check_ = now + kLastWordsDelay;
  }
  std::erase_if(peers_, [](const auto& entry) { return entry.second.incarnations.empty(); });
  return orphans;
}

}  // namespace verbena::nic::rdma_cm
