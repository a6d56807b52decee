#pragma once

#include <map>
#include <vector>

#include "core/cm/connection.hpp"
#include "nic/runtime/runtime.hpp"

namespace verbena::nic::rdma_cm {

/// Notices when the process at the other end of a connection on this host has been killed. A kernel would
/// have disconnected for it.
class PeerWatch {
 public:
  explicit PeerWatch(runtime::Runtime& runtime) : runtime_(runtime) {}

  /// Once the peer's id is known. Does nothing for a peer on another host.
  void watch(const cm::Connection& connection, Time now);
  void unwatch(const cm::Connection& connection);

  /// The connections whose peers have gone, each once.
  std::vector<cm::CommunicationId> poll_orphans(Time now);
  Time next_deadline() const { return peers_.empty() ? kNever : next_check_; }

 private:
  struct Peer {
    std::map<cm::CommunicationId, uint64_t> incarnations;  ///< The one that each connection was made with.
    std::optional<uint64_t> last_seen;
  };

  runtime::Runtime& runtime_;
  std::map<std::pair<wire::Address, uint8_t>, Peer> peers_;
  Time next_check_{};
};

}  // namespace verbena::nic::rdma_cm
