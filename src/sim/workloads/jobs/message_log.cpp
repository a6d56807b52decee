#include "sim/workloads/jobs/message_log.hpp"

#include <algorithm>

#include "sim/workloads/simulation.hpp"

namespace verbena::sim {
namespace {

FlowKey key_of_row(const FlowResult& row) {
  return {row.flow.source, row.flow.destination, row.source_port, row.flow.destination_port};
}

}  // namespace

void MessageLog::list(OperationId id, const Flow& flow, uint32_t traffic) {
  first_row_ = simulation_.reserve_flows(1) - rows_.size();
  ids_.push_back(id);
  rows_.push_back({.flow = flow, .traffic = traffic});
}

FlowResult* MessageLog::find(OperationId id) {
  const auto found = std::ranges::lower_bound(ids_, id);
  return found != ids_.end() && *found == id ? &rows_[found - ids_.begin()] : nullptr;
}

void MessageLog::note_start(OperationId id) {
  FlowResult* row = find(id);
  if (row == nullptr) return;
  row->flow.start = simulation_.now().time_since_epoch();
  row->outcome = Outcome::kStopped;
}

void MessageLog::note_connection(OperationId id, uint16_t source_port) {
  FlowResult* row = find(id);
  if (row == nullptr) return;
  row->source_port = source_port;
  if (row->outcome == Outcome::kStopped)
    simulation_.note_flow_start(first_row_ + (row - rows_.data()), key_of_row(*row));
  note_standalone_time(*row);
}

void MessageLog::note_end(OperationId id, Outcome outcome, uint64_t packets_resent) {
  FlowResult* row = find(id);
  if (row == nullptr) return;
  row->outcome = outcome;
  row->packets_resent = packets_resent;
  simulation_.note_flow_end(first_row_ + (row - rows_.data()), row->flow.source);
  if (outcome != Outcome::kFinished) return;
  row->bytes_delivered = row->flow.bytes;
  row->completion_time = simulation_.now().time_since_epoch() - row->flow.start;
  if (!simulation_.scenario().failures.empty()) note_standalone_time(*row);
}

void MessageLog::note_standalone_time(FlowResult& row) {
  const auto time = standalone_time(simulation_.network(), key_of_row(row), row.flow.bytes);
  if (time && (row.standalone_time == Duration(0) || *time < row.standalone_time))
    row.standalone_time = *time;
}

void MessageLog::report(const std::vector<Communicator::Unfinished>& unfinished, Results& results) {
  for (const Communicator::Unfinished& message : unfinished) {
    FlowResult* row = find(message.id);
    if (row == nullptr) continue;
    row->bytes_delivered = message.bytes_delivered;
    row->packets_resent = message.packets_resent;
  }
  for (FlowResult& row : rows_) {
    if (row.outcome != Outcome::kStopped && row.outcome != Outcome::kRetriesExceeded) continue;
    if (const auto obstacle = simulation_.obstacle(key_of_row(row), row.flow.priority)) {
      row.outcome = *obstacle;
    } else if (row.outcome == Outcome::kStopped && !simulation_.reached_stop_time()) {
      row.outcome = Outcome::kStalled;
    }
  }
  results.flows.insert(results.flows.end(), rows_.begin(), rows_.end());
}

}  // namespace verbena::sim
