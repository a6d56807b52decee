#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sim/fabric/port.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// Carries out a QueueMonitor without an event for each sample: when a queue changes, its old length is
/// credited with the samples that have passed.
class QueueSampler {
 public:
  QueueSampler(const QueueMonitor& monitor, const Topology& topology, std::span<const Port> ports);

  /// To be called before the port's queue changes.
  void note(const Port& port, Picoseconds now) { credit(port, to_time(now)); }

  /// When the next snapshot is due, or kNever.
  Time next_snapshot() const { return next_snapshot_; }
  QueueSnapshot take_snapshot();
  /// Whether nothing that happens now can show in a snapshot.
  bool finished() const { return next_snapshot_ == kNever; }

 private:
  struct Tally {
    uint64_t samples = 0;
    std::vector<uint64_t> counts;
  };

  /// With the samples before `now`.
  [[gnu::noinline]] void credit(const Port& port, Time now);
  Time last_sample() const;
  Time first_snapshot_from(Time from) const;

  QueueMonitor monitor_;
  Time start_;
  uint64_t sample_count_;
  Time next_snapshot_;
  std::vector<const Port*> switch_ports_;
  std::vector<Tally> tallies_;
};

}  // namespace verbena::sim
