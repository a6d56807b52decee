#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "core/base/ring.hpp"
#include "sim/model/schedule.hpp"
#include "sim/model/site.hpp"
#include "sim/workloads/jobs/payload.hpp"
#include "sim/workloads/multicast/switch_tree.hpp"

namespace verbena::sim {

/// Carries a job's messages between its ranks, each as an RDMA WRITE with immediate data. A connection is
/// made for the first message that needs it, and lasts, with its path and its congestion control's state.
class Communicator {
 public:
  /// Any of these may call send().
  class Listener {
   public:
    virtual void handle_arrival(OperationId id) = 0;
    /// A message ends once, after its arrival unless it has failed.
    virtual void handle_end(OperationId id, Outcome outcome, uint64_t packets_resent) = 0;

   protected:
    ~Listener() = default;
  };

  struct Unfinished {
    OperationId id = 0;
    uint64_t bytes_delivered = 0;
    uint64_t packets_resent = 0;
  };

  Communicator(Cluster& cluster, const Schedule& schedule, std::vector<NodeId> hosts, uint8_t priority,
               Listener& listener);

  /// Before the run.
  Result<> open();
  NodeId host(Rank rank) const { return hosts_[rank]; }
  /// Gives the source port of the message's connection.
  Result<uint16_t> send(OperationId id, const Operation& message);
  /// In no order.
  std::vector<Unfinished> unfinished() const;

 private:
  struct Message {
    OperationId id = 0;
    uint64_t bytes = 0;
    std::unique_ptr<Payload> payload;
  };

  struct Group {
    std::optional<SwitchTree> tree;
    std::unique_ptr<Payload> payload;
  };

  /// One way between two ranks. Its messages are, from the oldest: acknowledged, posted, waiting for room.
  struct Stream {
    uint64_t key = 0;
    Rank sender = 0;
    Rank receiver = 0;
    Connection connection;
    std::unique_ptr<Group> group;  ///< With multicast, in place of the connection's far end.
    Ring<Message> messages;
    uint64_t next_to_post = 0;  ///< These three are positions in `messages`.
    uint64_t next_to_arrive = 0;
    uint64_t next_to_acknowledge = 0;
    uint64_t posted_bytes = 0;  ///< Of the message that is next to post.
    uint64_t ended_bytes = 0;
    uint64_t counted_resends = 0;
    uint32_t requests = 0;
    Outcome failure = Outcome::kFinished;
  };

  Result<Stream*> stream_for(OperationId id, const Operation& message);
  Result<> connect_group(Stream& stream, const Operation& message);
  Result<> post(Stream& stream);
  void handle_completion(const engine::Completion& completion);
  void end_oldest(Stream& stream);

  Cluster& cluster_;
  const Schedule& schedule_;
  std::vector<NodeId> hosts_;
  uint8_t priority_;
  Listener& listener_;
  uint64_t request_bytes_;  ///< The most in one work request.
  uint32_t depth_;
  std::vector<Site> sites_;
  std::unordered_map<uint64_t, Stream> streams_;
};

}  // namespace verbena::sim
