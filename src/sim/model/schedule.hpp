#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/base/time.hpp"
#include "sim/model/results.hpp"

// What a job does, as a graph of operations that wait for each other. docs/guides/jobs.md gives the rules.
namespace verbena::sim {

/// A place in the job's list of hosts.
using Rank = uint32_t;
using OperationId = uint64_t;

struct Operation {
  enum class Kind : uint8_t {
    kJoin,     ///< Takes no time.
    kRelease,  ///< Each edge that fires into it fires the next one out of it.
    kCompute,  ///< Holds its CPU for `duration`.
    kSend,     ///< Done when it is acknowledged.
    kReceive,  ///< Done when a message with its peer and tag has arrived.
  };
  static constexpr Rank kAnyPeer = UINT32_MAX;
  static constexpr uint64_t kAnyTag = UINT64_MAX;
  /// The message is a flow: its connection lasts only as long as it does.
  static constexpr uint16_t kOwnConnection = UINT16_MAX;

  Kind kind = Kind::kJoin;
  uint16_t connection = 0;  ///< Messages from one rank to another with the same number share a connection.
  uint32_t cpu = 0;
  Rank rank = 0;
  Rank peer = 0;
  uint32_t members = 0;  ///< If not 0, the switches copy the message to this many ranks, from `peer` on.
  uint64_t tag = 0;
  uint64_t bytes = 0;
  Duration duration{0};
  Duration earliest{0};  ///< Of a send, from the job's start.
};

/// What an edge waits for. Only a send arrives.
enum class Milestone : uint8_t { kStarted, kArrived, kDone };

/// An operation starts when all the edges into it have fired. The graph is only ever asked about the
/// operations that are under way and their successors, so it need not exist in memory.
class Schedule {
 public:
  struct Extent {
    Rank ranks = 0;
    uint64_t operations = 0;  ///< Computations, sends and receives.
    uint64_t messages = 0;
    uint64_t largest_message = 0;
    uint64_t connections = 0;           ///< Those that last, at most.
    uint64_t most_on_a_connection = 1;  ///< Messages that need to be posted at once.
    bool receives = false;
    bool multicasts = false;
    /// Whether each edge fires at the rank of the operation that it leads to.
    bool local_edges = true;
  };

  virtual ~Schedule() = default;

  virtual const Extent& extent() const = 0;
  virtual Operation operation(OperationId id) const = 0;
  virtual uint64_t edges_into(OperationId id) const = 0;
  /// Nothing past the last.
  virtual std::optional<OperationId> successor(OperationId id, Milestone milestone, uint64_t index) const = 0;
  /// The operations that wait for nothing.
  virtual std::vector<OperationId> roots() const = 0;
  /// In rising order.
  virtual void for_each_send(const std::function<void(OperationId)>& visit) const = 0;
  /// What else follows from the time that the whole job took.
  virtual std::vector<Metric> metrics(Duration /*job_time*/) const { return {}; }
};

}  // namespace verbena::sim
