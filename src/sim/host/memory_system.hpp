#pragma once

#include <cstdint>
#include <vector>

#include "core/base/rate.hpp"
#include "core/base/result.hpp"
#include "core/base/time.hpp"

namespace verbena::sim {

/// An 8-core Xeon of the Skylake-SP family. docs/designs/rhyr.md gives the source of each value.
struct MemorySettings {
  uint64_t cache_bytes = 11 << 20;
  uint32_t ways = 11;
  uint32_t ddio_ways = 2;
  Duration cache_latency{26};
  Duration memory_latency{90};
  Rate memory_bandwidth = gbps(1024);
  uint32_t parallel_reads = 10;  ///< The lines that one core fetches at a time.
};

Result<> validate(const MemorySettings& settings);

/// A host's set-associative last-level cache, and the memory behind it. Addresses are virtual: each page lies
/// at a random place. Calls must come in the order of their times.
class MemorySystem {
 public:
  static constexpr uint64_t kLineBytes = 64;

  MemorySystem(const MemorySettings& settings, uint64_t seed);

  /// By the NIC. A line that is in the cache is updated where it is. Any other takes one of the DDIO ways.
  void write(uint64_t address, uint64_t bytes, Time now);
  /// By a core. A line that is missing may take any way. Gives how long it takes.
  Duration read(uint64_t address, uint64_t bytes, Time now);

  /// In lines that cores have read.
  uint64_t reads() const { return reads_; }
  uint64_t misses() const { return misses_; }

 private:
  struct Way {
    uint64_t line = UINT64_MAX;
    uint64_t last_use : 63 = 0;
    uint64_t dirty : 1 = 0;
  };
  struct Traffic {
    uint64_t lines = 0;
    uint64_t misses = 0;
    uint64_t write_backs = 0;
  };

  Traffic touch(uint64_t address, uint64_t bytes, bool writing);
  /// Queues lines for the memory. Gives the nanoseconds from `now` until the last has moved.
  double transfer(uint64_t lines, Time now);

  MemorySettings settings_;
  uint64_t seed_;
  uint64_t sets_;
  std::vector<Way> ways_;  ///< Set after set, each with its DDIO ways first.
  uint64_t uses_ = 0;
  double memory_free_at_ = 0;
  uint64_t reads_ = 0;
  uint64_t misses_ = 0;
};

}  // namespace verbena::sim
