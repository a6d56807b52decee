#pragma once

#include <memory>
#include <vector>

#include "sim/model/schedule.hpp"

namespace verbena::sim {

/// Makes a schedule that a file spells out, operation by operation.
class ScheduleBuilder {
 public:
  struct Edge {
    uint32_t from = 0;
    uint32_t to = 0;
    Milestone milestone = Milestone::kDone;
  };

  /// Operations are numbered from 0.
  OperationId add(const Operation& operation);
  /// `to` waits until `from` has reached the milestone.
  void add_edge(OperationId from, Milestone milestone, OperationId to);
  /// The job has this many ranks, or as many as its operations name.
  std::shared_ptr<const Schedule> finish(Rank ranks = 0) &&;

 private:
  std::vector<Operation> operations_;
  std::vector<Edge> edges_;
};

}  // namespace verbena::sim
