#pragma once

#include <map>
#include <span>
#include <vector>
#include "sim/fabric/port.hpp"
#include "sim/model/results.hpp"

namespace verbena::sim {

/// Samples the traced ports without an event for each sample, which would change the order of a run's events:
/// just before a port changes, it is given the samples that have passed.
class PortTracer {
 public:
  /// Marks the ports as traced.
  PortTracer(const TraceSettings& settings, std::span<Port> ports);

  /// The samples begin with the fabric's first packet. Only the first call counts.
  void start(Picoseconds now);
  /// To be called before the port's queue or pause changes.
  [[gnu::noinline]] void note(const Port& port, Picoseconds now);
  /// It sends from `start` until its `free_at`.
  void note_sending(const Port& port, Picoseconds start);
  void report(Results& results);

 private:
  /// Since the run began.
  struct Totals {
    Picoseconds busy = 0;
    Picoseconds paused = 0;
    uint64_t pauses = 0;
  };
  struct Tally {
    const Port* port = nullptr;
    Picoseconds next_sample = 0;
    Picoseconds busy = 0;  ///< With all of the frame that ends at `busy_until`.
    Picoseconds busy_until = 0;
    uint64_t bytes_sent = 0;
    Totals sampled;
  };

  Picoseconds interval_;
  bool started_ = false;
  std::map<PortId, Tally> tallies_;
  std::vector<PortSample> samples_;
};

}  // namespace verbena::sim
