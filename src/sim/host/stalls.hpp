#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/base/ring.hpp"
#include "sim/host/completions.hpp"
#include "sim/host/context_cache.hpp"
#include "sim/host/mac.hpp"

namespace verbena::sim {

/// What waits for contexts in a NIC with a context cache.
///
/// The engine says which context it used only while it handles a packet, so the work is done first and its
/// effects are held back: a frame until it may leave, a completion until it may show. The receiving and the
/// sending side each stop when `concurrent_misses` of their packets are waiting.
class Stalls {
 public:
  struct HeldCompletion {
    Picoseconds ready = 0;
    const CompletionHandler* handler = nullptr;
    engine::Completion completion;
  };

  Stalls(const HostSettings& settings, engine::Nic& nic, Mac& mac, Completions& completions);

  ContextCache& cache() { return cache_; }
  void touch(wire::Qpn queue_pair, Picoseconds now) {
    ready_ = std::max(ready_, cache_.touch(queue_pair, now));
  }

  void add_arrival(Frame frame) { arrivals_.push(frame); }
  /// Runs the engine's timers, and gives it the arrivals that it can take.
  void receive(Picoseconds now);
  /// The next that may show.
  std::optional<HeldCompletion> take_completion(Picoseconds now);
  /// Sends what may leave. Returns when any of these three next has work.
  Picoseconds transmit(Picoseconds now);

 private:
  /// Frames that the NIC has made for one port, by the time when they may leave.
  using HeldFrames = std::multimap<Picoseconds, Frame>;

  void hold_completions();
  /// When the receiving side can take another packet.
  Picoseconds receiver_free_at() const { return receptions_.size() < limit_ ? 0 : *receptions_.begin(); }
  void transmit(HostPort& port, HeldFrames& held, Picoseconds now);
  Picoseconds next_work(Picoseconds now) const;

  engine::Nic& nic_;
  Mac& mac_;
  Completions& completions_;
  ContextCache cache_;
  uint32_t limit_;
  Picoseconds ready_ = 0;  ///< Of all contexts that the engine's last call used.
  FrameQueue arrivals_;    ///< Frames that the NIC has not looked at yet.
  std::multiset<Picoseconds> receptions_;
  Ring<HeldCompletion> held_completions_;
  std::vector<HeldFrames> held_frames_;  ///< By port.
};

}  // namespace verbena::sim
