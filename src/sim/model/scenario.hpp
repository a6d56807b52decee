#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/base/result.hpp"
#include "core/engine/config.hpp"
#include "core/engine/congestion/config.hpp"
#include "sim/model/programs.hpp"
#include "sim/model/topology.hpp"
#include "sim/model/trace.hpp"
#include "sim/model/traffic.hpp"

// Everything that a run needs. docs/reference/simulator-model.md says what each setting does.
namespace verbena::sim {

/// No start, stop or failure may be later.
inline constexpr Duration kMaxTime = std::chrono::hours(24);

/// The bytes that a packet takes besides its payload. The defaults are RoCEv2 over IPv4 and Ethernet.
struct Framing {
  uint32_t header_bytes = 46;  ///< Ethernet with its checksum, IP, UDP and the ICRC.
  /// What follows UDP in a packet with a payload, and in one without. Nothing: the opcode's real headers.
  std::optional<uint32_t> data_transport_bytes;
  std::optional<uint32_t> ack_transport_bytes;
  /// The same in all of StaR's packets; the paper's header has 20. Nothing: as in any packet with a payload.
  std::optional<uint32_t> stateless_transport_bytes;
  /// Nothing: what the congestion controls need.
  std::optional<uint32_t> telemetry_bytes;
  uint32_t min_frame_bytes = 64;
  uint32_t gap_bytes = 20;  ///< Preamble and gap: time on the link, but no room in a buffer.
};

/// Marks with a chance that rises from 0 at `min_bytes` to `max_chance` at `max_bytes`, and always above.
struct EcnThresholds {
  uint64_t min_bytes = 400'000;
  uint64_t max_bytes = 1'600'000;
  double max_chance = 0.2;
};

struct SwitchSettings {
  uint64_t buffer_bytes = 32 << 20;
  /// A queue may take this share of the free shared buffer. On a port that is faster than the first host's
  /// link, the share doubles with each doubling of the rate, up to 1.
  double alpha = 0.125;
  uint32_t reserved_bytes = 4096;  ///< For each ingress port and priority, outside the shared buffer.

  bool pfc = true;  ///< Without it, a packet that finds its egress queue over the threshold is dropped.
  /// For each ingress port. Nothing: enough for what can arrive after a pause is sent.
  std::optional<uint64_t> headroom_bytes;
  uint32_t resume_offset_bytes = 3072;
  /// A queue that has been paused this long discards its packets until it is resumed.
  std::optional<Duration> watchdog;

  /// Without PFC, the most that one egress queue holds. Nothing: a bandwidth-delay product if it trims, else
  /// only the buffer limits it. With a limit, ECN's default thresholds are 20% and 80% of it.
  std::optional<uint64_t> queue_bytes;
  bool trim = false;  ///< A full queue passes the header on, in priority 0. Only without PFC.

  bool ecn = true;
  /// For a port of 100 Gb/s; the bytes scale with the rate. Nothing: a step at 300 KB with DCTCP, else the
  /// defaults above.
  std::optional<EcnThresholds> ecn_thresholds;
  std::map<Rate, EcnThresholds> ecn_by_rate;  ///< Takes precedence, unscaled.
};

/// The engine as a fabric's NICs commonly run it: go-back-N, and an ACK for each packet.
engine::NicConfig default_nic_config();

struct HostSettings {
  /// The simulator sets `mtu`, `seed`, `report_touches`, and `context_cache` if the host has one.
  engine::NicConfig nic = default_nic_config();
  /// The connections whose state fits on the NIC. 0: all, and the two settings below do not count.
  uint32_t context_cache = 0;
  Duration pcie_latency = std::chrono::microseconds(1);  ///< To fetch one context.
  uint32_t concurrent_misses = 1;
};

enum class Window : uint8_t {
  kAuto,  ///< kLargestBdp if the congestion control needs a window, else kNone.
  kNone,
  kLargestBdp,  ///< The largest bandwidth-delay product between any two hosts.
  kPathBdp,     ///< That of the connection's own path.
  kFixed,
};

struct TransportSettings {
  uint32_t mtu = 1000;  ///< Payload bytes.
  /// Rounded up to 4.096 us x 2^n, as verbs do. 0 waits for ever.
  Duration timeout = std::chrono::milliseconds(64);
  uint8_t retry_count = 7;
  std::optional<uint8_t> ack_priority;  ///< Nothing: that of the data.
  engine::congestion::Config congestion;
  Window window = Window::kAuto;
  uint64_t window_bytes = 0;  ///< With kFixed.
  /// HPCC's base round trip is that of the connection's own path, not the longest in the fabric.
  bool path_round_trip = false;
};

struct RoutingSettings {
  std::string balance = "ecmp";  ///< The name of a policy in sim/fabric/balancing.
  Duration failure_delay{0};     ///< Until routes notice that a link has gone down or come up.
  uint32_t entropies = 256;      ///< Over which a host spreads one connection.
  Duration freeze = std::chrono::milliseconds(10);  ///< Of REPS, after a loss.
  Duration flowlet_gap = std::chrono::microseconds(100);
  uint32_t samples = 0;  ///< The ports that an adaptive switch compares. 0: all.
};

/// A host pauses every priority on all its links.
struct PauseStorm {
  NodeId host = 0;
  Duration time{0};
  std::optional<Duration> end_time;
};

/// Takes down every link between two nodes.
struct LinkFailure {
  NodeId a = 0;
  NodeId b = 0;
  Duration time{0};
  std::optional<Duration> repair_time;
};

/// Samples the length of each switch port's queue, from `start` to the first sample at or after `end`.
struct QueueMonitor {
  Duration start{0};
  Duration end{0};
  Duration sample_interval{100};
  /// A sample whose time is a multiple of this gives a QueueSnapshot.
  Duration snapshot_interval = std::chrono::milliseconds(100);
};

/// Where the HPCC ns-3 simulator departs from hardware; see docs/reference/simulator-model.md.
struct Quirks {
  bool whole_nanoseconds = false;       ///< Sending times and pacing gaps are rounded down.
  bool unlimited_priority_0 = false;    ///< It takes no buffer, and is never paused or marked.
  bool thin_headroom = false;           ///< Three times a link's rate x delay, whatever the MTU.
  bool descending_next_hops = false;    ///< ECMP lists a switch's choices from the highest node down.
  bool same_alpha_for_all = false;      ///< A faster port gets no larger share of the buffer.
  bool headroom_beyond_buffer = false;  ///< All of the buffer is shared.
  bool acks_ignore_pause = false;       ///< At hosts. ACK_HIGH_PRIO 1.
  /// Telemetry counts sent bytes in 128s and queues in 80s, times this. INT_MULTI; 0 is exact.
  uint32_t telemetry_unit = 0;
  /// Until a flow has delivered this many bytes, only multiples of `ack_chunk_bytes` are acknowledged.
  /// L2_ACK_INTERVAL and L2_CHUNK_SIZE.
  uint64_t first_ack_bytes = 0;
  uint64_t ack_chunk_bytes = 0;
};

struct Scenario {
  uint64_t seed = 1;
  /// A run also ends when its traffic is done, or when nothing can move any more.
  std::optional<Duration> stop_time;
  /// Statistics leave out the flows that start earlier. An entry of `traffic`, by its index, may have its
  /// own.
  Duration warm_up{0};
  std::map<uint32_t, Duration> warm_up_overrides;
  Topology topology;
  std::vector<LinkFailure> failures;
  std::vector<PauseStorm> pause_storms;
  RoutingSettings routing;
  Framing framing;
  /// Priorities below this are served strictly, 0 first; the rest take turns. In switches and hosts.
  uint32_t strict_priorities = 1;
  SwitchSettings switches;
  HostSettings hosts;
  std::map<NodeId, HostSettings> host_overrides;
  TransportSettings transport;
  std::vector<Traffic> traffic;
  Programs programs;
  /// By index in `traffic`, for the entries that have a congestion control of their own.
  std::map<size_t, engine::congestion::Config> traffic_congestion;
  bool verify_payload = false;  ///< Flows carry real bytes, and each is checked.
  std::optional<QueueMonitor> queue_monitor;
  TraceSettings trace;
  std::optional<LinkCapture> capture;
  Quirks quirks;
};

const HostSettings& settings_of(const Scenario& scenario, NodeId host);
/// What the scenario's congestion controls together ask of the fabric.
engine::congestion::Needs congestion_needs(const Scenario& scenario);

/// What the HPCC ns-3 simulator fixes in its code: framing, quirks, and go-back-N with its NAK interval.
/// A reader of its config.txt starts from this, and leaves `nic.ack_interval` and `ack_priority` alone.
Scenario ns3_scenario();
/// The defaults of uet-htsim: frames, trimming switches, REPS and NSCC.
Scenario uet_scenario();

/// For readers that know its file and line. validate() includes it.
Result<> check_times(const LinkFailure& failure);
Result<> check_times(const PauseStorm& storm);
/// The first thing that is wrong, if any.
Result<> validate(const Scenario& scenario);

}  // namespace verbena::sim
