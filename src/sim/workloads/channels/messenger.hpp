#pragma once

#include <functional>
#include <memory>

#include "sim/model/workload.hpp"
#include "sim/workloads/channels/channel_load.hpp"

namespace verbena::sim {

/// A request at the server.
struct Request {
  uint32_t channel = 0;
  uint32_t size = 0;
  uint64_t address = 0;  ///< In the server's MemorySystem.
  void* buffer = nullptr;
};

/// Moves the requests and answers of numbered channels. A failure aborts the run.
class Messenger {
 public:
  struct Listener {
    std::function<void(const Request&)> handle_request;
    std::function<void(uint32_t channel, bool marked)> handle_answer;
  };

  virtual ~Messenger() = default;

  /// Adds the next channel.
  virtual Result<> open(NodeId client, const ChannelMix& mix) = 0;
  virtual void send(uint32_t channel, uint32_t size) = 0;
  /// The request is handled.
  virtual void answer(const Request& request, bool marked) = 0;
  virtual size_t queue_pairs() const = 0;
};

std::unique_ptr<Messenger> make_verbs_messenger(Cluster& cluster, NodeId server,
                                                Messenger::Listener listener);
/// `memory` is the server's, or null.
std::unique_ptr<Messenger> make_channel_messenger(Cluster& cluster, const ChannelLoad& load,
                                                  MemorySystem* memory, Messenger::Listener listener);

/// False, and the run ends, if the work request failed.
inline bool check_completion(Cluster& cluster, const engine::Completion& completion) {
  if (completion.status == engine::Status::kSuccess) return true;
  cluster.abort({"a channel's connection " + describe_failure(completion.status)});
  return false;
}

}  // namespace verbena::sim
