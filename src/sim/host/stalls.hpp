#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "core/base/ring.hpp"
#include "sim/fabric/frame_queue.hpp"
#include "sim/host/context_cache.hpp"
#include "sim/model/workload.hpp"

namespace verbena::sim {

/// What waits for contexts in a NIC with a context cache.
///
/// The engine says which context it used only while it handles a packet, so the work is done first and its
/// effects are held back: a frame until it may leave, a completion until it may show. The receiving and the
/// sending side each stop when `concurrent_misses` of their packets are waiting.
struct Stalls {
  struct HeldCompletion {
    Picoseconds ready = 0;
    const CompletionHandler* handler = nullptr;
    engine::Completion completion;
  };

  explicit Stalls(const HostSettings& settings) : cache(settings), limit(settings.concurrent_misses) {}

  void touch(wire::Qpn queue_pair, Picoseconds now) { ready = std::max(ready, cache.touch(queue_pair, now)); }

  /// When the receiving side can take another packet.
  Picoseconds receiver_free_at() const { return receptions.size() < limit ? 0 : *receptions.begin(); }

  ContextCache cache;
  uint32_t limit;
  Picoseconds ready = 0;  ///< Of all contexts that the engine's last call used.
  FrameQueue arrivals;    ///< Frames that the NIC has not looked at yet.
  std::multiset<Picoseconds> receptions;
  Ring<HeldCompletion> completions;
};

/// Frames that the NIC has made for one port, by the time when they may leave.
using HeldFrames = std::multimap<Picoseconds, Frame>;

}  // namespace verbena::sim
