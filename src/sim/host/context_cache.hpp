#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>
#include <vector>

#include "core/wire/identifiers.hpp"
#include "sim/fabric/clock.hpp"
#include "sim/model/scenario.hpp"

namespace verbena::sim {

/// The connection contexts that a NIC holds. A miss fetches one over PCIe, in place of the least recently
/// used. Only so many fetches are under way at once; further ones wait their turn.
class ContextCache {
 public:
  explicit ContextCache(const HostSettings& settings);

  /// When the context can be used: `now`, or the end of its fetch.
  Picoseconds touch(wire::Qpn queue_pair, Picoseconds now);
  void forget(wire::Qpn queue_pair);

  uint64_t hits() const { return hits_; }
  uint64_t misses() const { return misses_; }

 private:
  struct Entry {
    wire::Qpn queue_pair;
    Picoseconds ready;
  };

  uint32_t capacity_;
  Picoseconds latency_;
  std::list<Entry> entries_;  ///< The most recently used first.
  std::unordered_map<wire::Qpn, std::list<Entry>::iterator> index_;
  std::vector<Picoseconds> fetchers_;  ///< When each is free. Fetches take equally long, so they go in turn.
  uint64_t hits_ = 0;
  uint64_t misses_ = 0;
};

}  // namespace verbena::sim
