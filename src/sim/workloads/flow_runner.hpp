#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "sim/model/results.hpp"
#include "sim/model/site.hpp"

namespace verbena::sim {

class Simulation;

/// Runs flows, each on a connection that lasts as long as it does.
///
/// Connections take turns on a link. If each has only one packet, they are served in the order of their
/// starts, and one need not be opened until its turn is near.
class FlowRunner final : public Workload {
 public:
  FlowRunner(Simulation& simulation, uint32_t traffic, const std::vector<Flow>& flows);

  Result<> start(Cluster& cluster) override;
  bool done() const override { return ended_ == flows_.size(); }
  bool keeps_to_each_host() const override { return true; }
  double progress() const override;
  void report(Results& results) override;
  void warn(std::string warning) { warning_ = std::move(warning); }

 private:
  struct Running {
    Connection connection;
    uint32_t messages_left = 0;
    wire::Key source_key{};
    wire::Key target_key{};
    std::vector<std::byte> target;  ///< When payloads are verified.
  };

  /// Starts the flows of one source that are due, from this place in `by_start_`, and waits for its next.
  void launch_due(size_t first);
  /// The least time for which the unsent flows before this place will keep their source's one link busy.
  Duration backlog_before(size_t place);
  void launch(size_t index);
  Result<Site> site(NodeId host);
  Result<> open(size_t index);
  Result<> register_payload(size_t index, Running& running);
  Result<> post(size_t index, const Running& running);
  void handle_completion(const engine::Completion& completion);
  void close(size_t index, Outcome outcome);
  void note_counters(size_t index, const Running& running);
  void note_standalone_time(FlowResult& result);
  const std::byte* payload_of(size_t index) const;

  Simulation& simulation_;
  uint64_t message_bytes_;
  std::vector<FlowResult> flows_;
  std::vector<uint32_t> by_start_;  ///< Indices of flows, by source and then by start.
  size_t first_row_ = 0;            ///< In Results::flows.
  size_t ended_ = 0;
  bool opens_late_ = false;
  std::string warning_;
  double total_bytes_ = 0;
  double ended_bytes_ = 0;
  std::vector<Site> sites_;
  std::unordered_map<size_t, Running> running_;
  std::vector<std::byte> pattern_;  ///< Each flow's payload is a different stretch of it.
};

}  // namespace verbena::sim
