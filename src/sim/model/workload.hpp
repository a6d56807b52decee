#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "core/base/random.hpp"
#include "core/base/result.hpp"
#include "core/engine/completion_queue.hpp"
#include "core/engine/nic.hpp"
#include "sim/model/scenario.hpp"

// How applications run on simulated hosts, and programs on simulated switches. Everything happens in
// callbacks on one thread, and takes no simulated time: a workload models its CPU with Cluster::at().
namespace verbena::sim {

using CompletionHandler = std::function<void(const engine::Completion&)>;

/// Ends a sentence whose subject is a host or a connection.
inline std::string describe_failure(engine::Status status) {
  if (status == engine::Status::kRetryExceeded) return "ran out of retries";
  return fmt::format("had a request fail with {}", engine::status_name(status));
}

/// The far end of a queue pair.
struct Peer {
  NodeId node = 0;  ///< A host, or a switch with a program.
  wire::Qpn queue_pair{};
  uint8_t priority = kDefaultPriority;
  uint16_t source_port = 0;  ///< With `destination_port`, it picks the path.
  uint16_t destination_port = kRocePort;
  wire::Psn send_psn;
  wire::Psn receive_psn;
  /// Its wire::Feature bits. Nothing: what a host's settings give, and none for a switch.
  std::optional<uint32_t> features;
  const engine::congestion::Config* congestion = nullptr;  ///< Null: the scenario's.
};

/// A host, as its applications see it.
class Machine {
 public:
  virtual NodeId id() const = 0;
  /// For regions and posts. Ask again in each callback: that is how the host learns that it may have work.
  virtual engine::Nic& nic() = 0;

  /// A queue that lasts as long as the run. `handler` gets each completion, and may call anything here.
  virtual engine::CompletionQueue& make_completion_queue(CompletionHandler handler) = 0;
  /// Brings an RC queue pair of this host to RTS, with the scenario's transport settings and all access.
  virtual Result<> connect(engine::QueuePair& queue_pair, const Peer& peer) = 0;
  /// Destroys a queue pair that connect() was given.
  virtual void close(engine::QueuePair& queue_pair) = 0;

  /// Reports each write of the NIC to a region that has a location, as it happens. The watcher may not call
  /// the Nic.
  virtual void watch_writes(std::function<void(const void* to, size_t bytes)> watcher) = 0;

 protected:
  ~Machine() = default;
};

/// Gets the packets that are addressed to its switch, address_of(node). It answers with Cluster::emit().
/// The packet, with its payload and telemetry, lasts for the call.
using SwitchProgram = std::function<void(const wire::Packet&)>;

/// One end of a connection to be made. The spec's completion queues must be that host's.
struct Endpoint {
  NodeId host = 0;
  engine::QueuePairSpec spec;
};

struct Connection {
  engine::QueuePair* client = nullptr;
  engine::QueuePair* server = nullptr;
  uint16_t source_port = 0;
};

class Cluster {
 public:
  virtual const Scenario& scenario() const = 0;
  /// Of the connections that connect() makes, if the workload has a control of its own.
  virtual const engine::congestion::Config* congestion() const { return nullptr; }
  virtual Time now() const = 0;
  /// Calls `action` at that time, or next if it has passed. Actions of one time run in the order given.
  virtual void at(Time time, std::function<void()> action) = 0;
  /// A stream that follows from the seed. Each call gives another.
  virtual Random make_random() = 0;

  /// `host` must be one.
  virtual Machine& machine(NodeId host) = 0;
  /// Makes two RC queue pairs and connects them, at once and without packets.
  virtual Result<Connection> connect(const Endpoint& client, const Endpoint& server,
                                     uint8_t priority = kDefaultPriority,
                                     uint16_t destination_port = kRocePort) = 0;
  /// The nodes that a packet passes now, with both ends. Empty if there is no way.
  virtual std::vector<NodeId> path(NodeId from, NodeId to, uint16_t source_port = 0,
                                   uint16_t destination_port = kRocePort) = 0;

  /// Each program of a switch sees every packet. Gives how many the switch had before this one.
  virtual uint32_t install(NodeId switch_node, SwitchProgram program) = 0;
  /// Sends one packet from a switch with a program toward path.destination, at the priority in the top three
  /// bits of its traffic class. It is copied, with its payload, mark and telemetry. From within that switch's
  /// program, it takes buffer from the port of the packet being handled, so PFC holds the sender back.
  virtual void emit(NodeId switch_node, const wire::Packet& packet) = 0;

  /// Ends the run, which fails with this error.
  virtual void abort(Error error) = 0;
  void abort_on_failure(const Result<>& result) {
    if (!result) abort(result.error());
  }

 protected:
  ~Cluster() = default;
};

struct Results;

/// The run goes on until every workload is done, the stop time comes, or nothing is left to happen.
/// A workload is destroyed after the NICs, so it may own their memory and shared receive queues.
class Workload {
 public:
  virtual ~Workload() = default;

  /// At time 0. The cluster lasts until report() has returned.
  virtual Result<> start(Cluster& cluster) = 0;
  /// Asked after each of the run's callbacks, so it must be cheap.
  virtual bool done() const = 0;
  /// True ends the run as a stop time would, whatever the other workloads still have to do.
  virtual bool ends_run() const { return false; }
  /// True promises that a completion handler, and any action that it schedules, posts only to the handler's
  /// own host, and that watchers do not ask for the time. If all workloads promise it, a run is much faster.
  virtual bool keeps_to_each_host() const { return false; }
  /// From 0 to 1, for a progress bar.
  virtual double progress() const { return done() ? 1 : 0; }
  /// At the end: appends its metrics and warnings. The rest of `results` is filled in, but for flows.
  virtual void report(Results& results) = 0;
};

}  // namespace verbena::sim
