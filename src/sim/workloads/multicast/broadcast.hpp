#pragma once

#include "sim/model/scenario.hpp"

namespace verbena::sim {

enum class BroadcastMethod : uint8_t {
  kMulticast,  ///< One WRITE, which a tree of switches copies.
  kUnicast,    ///< The sender writes to each member.
  kBinomial,   ///< Whoever has the whole message writes it to others, one after another.
  kChain,      ///< Each member passes each chunk on to the next as it arrives.
};

/// The first host gives `bytes` to each of the others. Relaying takes no CPU time, which favours the
/// baselines. Metrics: broadcast_time_us, until the last WRITE completes; broadcast_sender_bytes, on the
/// sender's links; broadcast_fabric_bytes, on all links. Both count whole frames, of any traffic.
struct Broadcast : Collective {
  static constexpr uint32_t kMaxChunkBytes = 1 << 30;  ///< The other methods cut a message at this size.

  BroadcastMethod method = BroadcastMethod::kMulticast;
  uint32_t chunk_bytes = 4096;  ///< Of the chain.
};

Result<> validate_broadcast(const Scenario& scenario, const Broadcast& broadcast);
CustomTraffic broadcast_traffic(const Broadcast& broadcast);

}  // namespace verbena::sim
