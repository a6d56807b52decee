#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "core/base/time.hpp"
#include "sim/model/topology.hpp"

// What the hosts do. Times count from the start of the run. An empty list of hosts means all of them.
namespace verbena::sim {

class Schedule;
class Workload;

inline constexpr uint32_t kPriorities = 8;
inline constexpr uint8_t kDefaultPriority = 3;
inline constexpr uint16_t kRocePort = 4791;
inline constexpr uint64_t kMaxFlows = 20'000'000;
inline constexpr uint64_t kMaxJobMessages = 10'000'000'000;
inline constexpr uint64_t kMaxJobConnections = 1 << 20;
/// A job with more messages does not list them as flows.
inline constexpr uint64_t kMaxListedMessages = 1'000'000;
inline constexpr uint64_t kMaxFlowBytes = uint64_t{1} << 40;

/// One RDMA WRITE of any size, on a connection of its own.
struct Flow {
  NodeId source = 0;
  NodeId destination = 0;
  uint64_t bytes = 0;
  Duration start{0};
  uint8_t priority = kDefaultPriority;
  uint16_t destination_port = kRocePort;  ///< Only feeds the ECMP hash.
};

struct FlowList {
  std::vector<Flow> flows;
};

/// A point of a cumulative distribution, which is linear between its points.
struct SizePoint {
  uint64_t bytes = 0;
  double share = 0;  ///< Of the flows no larger than this. The last is 1.
};

/// Flows between random pairs of different hosts. It ends at `duration` or `count`, whichever is first.
struct Poisson {
  std::vector<NodeId> sources;
  std::vector<NodeId> destinations;
  std::vector<SizePoint> sizes;  ///< One point gives a fixed size.
  double load = 0.3;             ///< Payload, as a share of the rate of the sources' links.
  Duration start{0};
  std::optional<Duration> duration;
  std::optional<uint64_t> count;
  uint8_t priority = kDefaultPriority;
};

struct Incast {
  std::vector<NodeId> sources;  ///< Empty: all but the destination.
  NodeId destination = 0;
  uint64_t bytes = 0;  ///< From each source.
  Duration start{0};
  Duration stagger{0};  ///< From one source's start to the next one's.
  uint8_t priority = kDefaultPriority;
};

/// What the patterns among a group of hosts have in common.
struct Collective {
  std::vector<NodeId> hosts;
  uint64_t bytes = 0;
  Duration start{0};
  uint8_t priority = kDefaultPriority;
};

/// Each host sends `bytes` to one other, and receives from one other.
struct Permutation : Collective {};
/// Each host sends `bytes` to each other one.
struct AllToAll : Collective {};

/// Operations that wait for each other. Metrics: job_time_us, and the schedule's own.
struct Job {
  std::shared_ptr<const Schedule> schedule;
  std::vector<NodeId> hosts;  ///< By rank.
  Duration start{0};
  uint8_t priority = kDefaultPriority;
  bool always_lists_flows = false;  ///< Also beyond kMaxListedMessages.
};

enum class RequestKind : uint8_t {
  kWrite,
  kRead,
  kRpc,  ///< A SEND that the server answers with a SEND.
};

/// Clients that each keep some requests outstanding to one server. Metrics, over `duration` after
/// `warm_up`: requests, requests_per_second, goodput_gbps, latency_mean_us, latency_p50_us, latency_p99_us.
struct ClosedLoop {
  NodeId server = 0;
  std::vector<NodeId> client_hosts;  ///< Empty: all but the server.
  /// Each has a connection of its own. They are dealt to the hosts in turn. 0: one on each host.
  uint32_t clients = 0;
  uint32_t outstanding = 1;
  RequestKind kind = RequestKind::kWrite;
  uint32_t request_bytes = 8;
  uint32_t reply_bytes = 8;
  Duration start{0};
  Duration warm_up{0};
  Duration duration = std::chrono::milliseconds(1);
  uint8_t priority = kDefaultPriority;
};

/// Any other application; see workload.hpp. `make` is called once for each run.
struct CustomTraffic {
  std::function<std::unique_ptr<Workload>()> make;
};

using Traffic =
    std::variant<FlowList, Poisson, Incast, Permutation, AllToAll, Job, ClosedLoop, CustomTraffic>;

/// What is wrong with one flow or distribution, for readers that know its file and line.
Result<> check_flow(const Topology& topology, const Flow& flow);
Result<> check_sizes(const std::vector<SizePoint>& sizes);
Result<> validate(const Topology& topology, const Traffic& traffic);

}  // namespace verbena::sim
