#include "sim/workloads/jobs/stored_schedule.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace verbena::sim {
namespace {

class StoredSchedule final : public Schedule {
 public:
  using Edge = ScheduleBuilder::Edge;

  StoredSchedule(std::vector<Operation> operations, std::vector<Edge> edges, Rank ranks)
      : operations_(std::move(operations)),
        edges_into_(operations_.size()),
        first_successor_(kMilestones * operations_.size() + 1),
        extent_{.ranks = ranks} {
    std::ranges::stable_sort(edges, {}, [](const Edge& edge) { return list_of(edge.from, edge.milestone); });
    successors_.reserve(edges.size());
    for (const Edge& edge : edges) {
      successors_.push_back(edge.to);
      ++edges_into_[edge.to];
      ++first_successor_[list_of(edge.from, edge.milestone) + 1];
      const Operation& from = operations_[edge.from];
      extent_.local_edges &=
          (edge.milestone == Milestone::kArrived ? from.peer : from.rank) == operations_[edge.to].rank;
    }
    std::partial_sum(first_successor_.begin(), first_successor_.end(), first_successor_.begin());
    measure();
  }

  const Extent& extent() const override { return extent_; }
  Operation operation(OperationId id) const override { return operations_[id]; }
  uint64_t edges_into(OperationId id) const override { return edges_into_[id]; }

  std::optional<OperationId> successor(OperationId id, Milestone milestone, uint64_t index) const override {
    const size_t list = list_of(id, milestone);
    if (index >= first_successor_[list + 1] - first_successor_[list]) return std::nullopt;
    return successors_[first_successor_[list] + index];
  }

  std::vector<OperationId> roots() const override {
    std::vector<OperationId> roots;
    for (OperationId id = 0; id < operations_.size(); ++id) {
      if (edges_into_[id] == 0 && operations_[id].kind != Operation::Kind::kRelease) roots.push_back(id);
    }
    return roots;
  }

  void for_each_send(const std::function<void(OperationId)>& visit) const override {
    for (OperationId id = 0; id < operations_.size(); ++id) {
      if (operations_[id].kind == Operation::Kind::kSend) visit(id);
    }
  }

 private:
  static constexpr size_t kMilestones = 3;

  static size_t list_of(OperationId id, Milestone milestone) {
    return kMilestones * id + static_cast<size_t>(milestone);
  }

  void measure() {
    using enum Operation::Kind;
    std::map<std::tuple<Rank, Rank, uint16_t>, uint64_t> messages_on;
    for (const Operation& one : operations_) {
      extent_.ranks = std::max(extent_.ranks, one.rank + 1);
      if (one.kind != kJoin && one.kind != kRelease) ++extent_.operations;
      extent_.receives |= one.kind == kReceive;
      if (one.kind != kSend) continue;
      ++extent_.messages;
      extent_.ranks = std::max(extent_.ranks, one.peer + std::max(one.members, 1U));
      extent_.largest_message = std::max(extent_.largest_message, one.bytes);
      extent_.multicasts |= one.members != 0;
      if (one.connection == Operation::kOwnConnection) continue;
      extent_.most_on_a_connection =
          std::max(extent_.most_on_a_connection, ++messages_on[{one.rank, one.peer, one.connection}]);
    }
    extent_.connections = messages_on.size();
  }

  std::vector<Operation> operations_;
  std::vector<uint32_t> edges_into_;
  /// Where each list of successors starts in `successors_`. There is one for each operation and milestone.
  std::vector<uint32_t> first_successor_;
  std::vector<uint32_t> successors_;
  Extent extent_;
};

}  // namespace

OperationId ScheduleBuilder::add(const Operation& operation) {
  operations_.push_back(operation);
  return operations_.size() - 1;
}

void ScheduleBuilder::add_edge(OperationId from, Milestone milestone, OperationId to) {
  edges_.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(to), milestone});
}

std::shared_ptr<const Schedule> ScheduleBuilder::finish(Rank ranks) && {
  return std::make_shared<StoredSchedule>(std::move(operations_), std::move(edges_), ranks);
}

}  // namespace verbena::sim
