#pragma once

#include <vector>

#include "sim/workloads/jobs/communicator.hpp"

namespace verbena::sim {

class Simulation;

/// A job's messages as the flows of a run's results. It ignores those that it does not list.
class MessageLog {
 public:
  explicit MessageLog(Simulation& simulation) : simulation_(simulation) {}

  void list(OperationId id, const Flow& flow, uint32_t traffic);
  void note_start(OperationId id);
  void note_connection(OperationId id, uint16_t source_port);
  void note_end(OperationId id, Outcome outcome, uint64_t packets_resent);
  void report(const std::vector<Communicator::Unfinished>& unfinished, Results& results);

 private:
  FlowResult* find(OperationId id);
  void note_standalone_time(FlowResult& row);

  Simulation& simulation_;
  size_t first_row_ = 0;          ///< In Results::flows.
  std::vector<OperationId> ids_;  ///< Rising.
  std::vector<FlowResult> rows_;
};

}  // namespace verbena::sim
