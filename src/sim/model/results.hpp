#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/engine/counters.hpp"
#include "sim/model/programs.hpp"
#include "sim/model/traffic.hpp"

// What a run gives. All of it follows from the scenario alone. Times count from the start of the run.
namespace verbena::sim {

enum class Outcome : uint8_t {
  kFinished,
  kNotStarted,
  kStopped,  ///< Still running at the stop time.
  kNoRoute,
  kRetriesExceeded,
  kDeadlocked,
  kStalled,  ///< A packet was lost, and no time-out is set.
  kCorrupted,
  kFailed,  ///< Any other error completion.
  kPauseStorm,
};

/// One word for tables, such as "no_route", and a phrase for people.
std::string_view name(Outcome outcome);
std::string_view describe(Outcome outcome);

struct FlowResult {
  Flow flow;
  uint16_t source_port = 0;  ///< From 10000, for each pair of hosts.
  Outcome outcome = Outcome::kNotStarted;
  uint32_t traffic = 0;  ///< Its index in Scenario::traffic.
  /// From the start to the sender's completion, if it finished.
  Duration completion_time{0};
  /// The same with the fabric to itself: on the best path, at full rate, without loss.
  Duration standalone_time{0};
  uint64_t bytes_delivered = 0;
  uint64_t packets_resent = 0;
};

/// A PFC frame arrived.
struct PauseEvent {
  Duration time{0};
  NodeId node = 0;
  uint32_t port = 0;  ///< Of that node, from 0.
  uint8_t priority = 0;
  bool pause = false;  ///< Or resume.
};

/// One direction of a link.
struct PortResult {
  NodeId node = 0;
  uint32_t port = 0;
  NodeId peer = 0;
  Rate rate;
  uint64_t packets_sent = 0;
  uint64_t bytes_sent = 0;       ///< Whole frames, without the gap.
  uint64_t packets_marked = 0;   ///< That no earlier port had marked.
  uint64_t packets_dropped = 0;  ///< Lost on the link, or refused for its queue.
  uint64_t peak_queue_bytes = 0;
  uint64_t pauses_received = 0;
  Duration paused_time{0};  ///< With any priority paused.
};

/// The fabric over the interval that ends at `time`. A run has at most about 1,000 samples.
struct Sample {
  Duration time{0};
  Duration interval{0};
  uint64_t payload_bytes = 0;     ///< That arrived at hosts.
  uint64_t peak_queue_bytes = 0;  ///< Of any one switch port.
  uint64_t queued_bytes = 0;      ///< In all switches, at the end.
  uint64_t pauses = 0;
  uint32_t paused_ports = 0;  ///< At the end.
};

/// A traced flow's sender at one time.
struct FlowSample {
  Duration time{0};
  uint32_t flow = 0;          ///< Its index in Results::flows.
  Rate rate;                  ///< That its control allows.
  uint64_t window_bytes = 0;  ///< 0: it has none.
  Duration round_trip{0};     ///< Smoothed; 0 before the first answer.
  uint64_t bytes_in_flight = 0;
  // Since its start.
  uint64_t bytes_sent = 0;  ///< Payload, with resends.
  uint64_t marks = 0;
  uint64_t resends = 0;
};

/// A traced port over the interval that ends at `time`.
struct PortSample {
  Duration time{0};
  NodeId node = 0;
  uint32_t port = 0;
  NodeId peer = 0;
  uint64_t queue_bytes = 0;  ///< At the end.
  double load = 0;           ///< The share of the time for which it sent.
  uint64_t pauses = 0;       ///< Received.
  double paused = 0;         ///< The share of the time.
  uint64_t bytes_sent = 0;   ///< Since the start of the run.
};

struct QueueHistogram {
  NodeId node = 0;
  uint32_t port = 0;
  /// counts[i]: the samples so far with a queue of i whole kilobytes (1,000 B). The last is not 0.
  std::vector<uint64_t> counts;
};

struct QueueSnapshot {
  Duration time{0};
  std::vector<QueueHistogram> ports;  ///< Of every switch, in order.
};

/// A cycle of switches, each paused by the next, that can never send again.
struct Deadlock {
  Duration time{0};  ///< Of the last pause in the cycle.
  uint8_t priority = 0;
  std::vector<NodeId> switches;
};

/// Hosts' and switch programs' packets: sent = delivered + the four kinds of loss + in_flight.
struct PacketTotals {
  uint64_t sent = 0;
  uint64_t delivered = 0;
  uint64_t lost_on_links = 0;
  uint64_t lost_to_failures = 0;  ///< With those that a PFC watchdog discards.
  uint64_t dropped_buffer_full = 0;
  uint64_t dropped_no_route = 0;
  uint64_t in_flight = 0;  ///< When the run ended.
  uint64_t marked = 0;
  uint64_t trimmed = 0;
  uint64_t pauses = 0;
};

/// A peak becomes the larger of the two.
void sum_counters(engine::Counters& total, const engine::Counters& part);

struct Metric {
  std::string name;
  double value = 0;          ///< Infinite if it is endless, because flows failed.
  bool lower_bound = false;  ///< The run ended before it was settled.
};

struct Results {
  Duration end_time{0};
  bool partial = false;  ///< The run was told to stop early.
  uint64_t events = 0;
  std::vector<Duration> warm_ups;  ///< For each traffic: statistics leave out its flows that start earlier.
  std::vector<FlowResult> flows;   ///< In the order of the traffic that made them.
  /// From the workloads, and context_hits and context_misses if a host has a context cache. A name that
  /// comes again gets "_2", "_3" and so on.
  std::vector<Metric> metrics;
  std::vector<ProgramResult> programs;
  std::vector<QueuePairResult> queue_pairs;  ///< Of the programs.
  PacketTotals packets;
  engine::Counters engine;  ///< Summed over the hosts; a peak is the largest.
  std::vector<PortResult> ports;
  std::vector<PauseEvent> pauses;
  std::vector<Sample> samples;
  std::vector<FlowSample> flow_trace;  ///< Both in the order of their times.
  std::vector<PortSample> port_trace;
  std::vector<QueueSnapshot> queue_snapshots;
  std::optional<Deadlock> deadlock;
  std::vector<std::string> warnings;  ///< Each a sentence for people. A deadlock has one too.

  std::optional<double> metric(std::string_view wanted) const;
};

}  // namespace verbena::sim
