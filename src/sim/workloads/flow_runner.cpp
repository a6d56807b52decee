#include "sim/workloads/flow_runner.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>

#include "sim/workloads/simulation.hpp"

namespace verbena::sim {
namespace {

constexpr size_t kPayloadShifts = 4093;
constexpr size_t kOpenedAtOnce = 16;

FlowKey key_of(const FlowResult& result) {
  return {result.flow.source, result.flow.destination, result.source_port, result.flow.destination_port};
}

}  // namespace

FlowRunner::FlowRunner(Simulation& simulation, uint32_t traffic, const std::vector<Flow>& flows)
    : simulation_(simulation),
      message_bytes_(largest_request(simulation.scenario().transport.mtu)),
      sites_(simulation.scenario().topology.nodes.size()) {
  uint64_t largest = 0;
  flows_.reserve(flows.size());
  for (const Flow& flow : flows) {
    flows_.push_back({.flow = flow, .traffic = traffic});
    total_bytes_ += static_cast<double>(flow.bytes);
    largest = std::max(largest, flow.bytes);
  }
  const auto same_priority = [&](const Flow& flow) { return flow.priority == flows.front().priority; };
  opens_late_ = simulation.scenario().traffic.size() == 1 && largest <= simulation.scenario().transport.mtu &&
                std::ranges::all_of(flows, same_priority);
  if (simulation.scenario().verify_payload) {
    // No byte is 0, so one that was never written shows.
    pattern_.resize(largest + kPayloadShifts);
    for (size_t index = 0; index < pattern_.size(); ++index)
      pattern_[index] = static_cast<std::byte>(mix(index) | 1);
  }
}

Result<> FlowRunner::start(Cluster& /*cluster*/) {
  first_row_ = simulation_.reserve_flows(flows_.size());
  by_start_.resize(flows_.size());
  std::iota(by_start_.begin(), by_start_.end(), 0);
  std::stable_sort(by_start_.begin(), by_start_.end(), [this](uint32_t left, uint32_t right) {
    const Flow& first = flows_[left].flow;
    const Flow& second = flows_[right].flow;
    return std::tie(first.source, first.start) < std::tie(second.source, second.start);
  });
  for (size_t place = 0; place < by_start_.size(); ++place) {
    const NodeId source = flows_[by_start_[place]].flow.source;
    if (place != 0 && flows_[by_start_[place - 1]].flow.source == source) continue;
    simulation_.at_host(source, {}, [this, place] { launch_due(place); });
  }
  return {};
}

void FlowRunner::launch_due(size_t first) {
  const NodeId source = flows_[by_start_[first]].flow.source;
  const bool in_batches = opens_late_ && simulation_.network().routes().ports_of(source).size() == 1;
  for (size_t place = first; place < by_start_.size() && flows_[by_start_[place]].flow.source == source;
       ++place) {
    Time start(flows_[by_start_[place]].flow.start);
    if (in_batches && place - first >= kOpenedAtOnce)
      start = std::max(start, simulation_.now() + backlog_before(place - 1));
    if (start > simulation_.now())
      return simulation_.at_host(source, start, [this, place] { launch_due(place); });
    launch(by_start_[place]);
  }
}

Duration FlowRunner::backlog_before(size_t place) {
  Network& network = simulation_.network();
  const NodeId source = flows_[by_start_[place]].flow.source;
  const Serializer& link = network.port(network.routes().ports_of(source)[0]).serializer;
  Picoseconds time = 0;
  for (size_t back = 1; back <= std::min(place, 16 * kOpenedAtOnce); ++back) {
    const size_t index = by_start_[place - back];
    const Flow& flow = flows_[index].flow;
    const auto running = running_.find(index);
    if (flow.source != source || running == running_.end() || flow.bytes == 0) break;
    if (engine::Nic::counters(*running->second.connection.client).bytes_sent != 0) break;
    time += link.time_for(network.sizes().bytes(wire::Opcode::kWriteOnly, flow.bytes));
  }
  return to_duration(time);
}

void FlowRunner::launch(size_t index) {
  FlowResult& result = flows_[index];
  // With failures in the scenario a way may yet appear, so the transport gets its retries.
  const Routes& routes = simulation_.network().routes();
  const bool unplugged =
      routes.ports_of(result.flow.source).empty() || routes.ports_of(result.flow.destination).empty();
  if (unplugged ||
      (simulation_.scenario().failures.empty() &&
       simulation_.network().routes().next_port(result.flow.source, key_of(result)) == kNoPort)) {
    result.outcome = Outcome::kNoRoute;
    ++ended_;
    return;
  }
  result.outcome = Outcome::kStopped;
  simulation_.abort_on_failure(open(index));
}

Result<Site> FlowRunner::site(NodeId host) {
  if (sites_[host].machine != nullptr) return sites_[host];
  return make_site(simulation_.machine(host), [this](const auto& done) { handle_completion(done); })
      .map([&](const Site& made) { return sites_[host] = made; });
}

Result<> FlowRunner::open(size_t index) {
  FlowResult& result = flows_[index];
  const Flow& flow = result.flow;
  const auto source = site(flow.source);
  const auto target = site(flow.destination);
  if (!source || !target) return failure_of(source ? target : source);

  const auto messages =
      static_cast<uint32_t>(std::max<uint64_t>(1, (flow.bytes + message_bytes_ - 1) / message_bytes_));
  const auto connection = simulation_.cluster_of(result.traffic)
                              .connect(source->endpoint(messages, 0), target->endpoint(0, 0), flow.priority,
                                       flow.destination_port);
  if (!connection) return failure_of(connection);
  result.source_port = connection->source_port;
  note_standalone_time(result);
  simulation_.note_flow_start(first_row_ + index, key_of(result));

  Running& running = running_[index] = {*connection, messages, source->region, target->region};
  if (!pattern_.empty()) {
    if (auto registered = register_payload(index, running); !registered) return registered;
  }
  return post(index, running);
}

const std::byte* FlowRunner::payload_of(size_t index) const { return &pattern_[index % kPayloadShifts]; }

Result<> FlowRunner::register_payload(size_t index, Running& running) {
  const Flow& flow = flows_[index].flow;
  running.target.resize(flow.bytes + 1);
  const auto add = [&](NodeId host, const std::byte* bytes, uint32_t access) {
    return simulation_.machine(host).nic().register_region(
        {.access = access, .length = flow.bytes + 1, .location = reinterpret_cast<uintptr_t>(bytes)});
  };
  const auto source = add(flow.source, payload_of(index), 0);
  const auto target =
      add(flow.destination, running.target.data(), engine::kLocalWrite | engine::kRemoteWrite);
  if (!source || !target) return failure_of(source ? target : source);
  running.source_key = *source;
  running.target_key = *target;
  return {};
}

Result<> FlowRunner::post(size_t index, const Running& running) {
  const Flow& flow = flows_[index].flow;
  engine::Nic& nic = simulation_.machine(flow.source).nic();
  for (uint64_t message = 0; message < running.messages_left; ++message) {
    const uint64_t offset = message * message_bytes_;
    const engine::Segment segment{
        offset, static_cast<uint32_t>(std::min(message_bytes_, flow.bytes - offset)), running.source_key};
    const engine::SendRequest request{.id = index,
                                      .verb = engine::Verb::kWrite,
                                      .segments = {&segment, 1},
                                      .remote_address = offset,
                                      .remote_key = running.target_key};
    if (auto posted = nic.post_send(*running.connection.client, request, simulation_.now()); !posted)
      return posted;
  }
  return {};
}

void FlowRunner::handle_completion(const engine::Completion& completion) {
  const size_t index = completion.id;
  const auto found = running_.find(index);
  if (found == running_.end()) return;
  Running& running = found->second;
  if (completion.status != engine::Status::kSuccess) {
    close(index,
          completion.status == engine::Status::kRetryExceeded ? Outcome::kRetriesExceeded : Outcome::kFailed);
    return;
  }
  if (--running.messages_left != 0) return;

  FlowResult& result = flows_[index];
  if (!pattern_.empty() && std::memcmp(running.target.data(), payload_of(index), result.flow.bytes) != 0) {
    close(index, Outcome::kCorrupted);
    return;
  }
  result.completion_time = simulation_.now().time_since_epoch() - result.flow.start;
  if (!simulation_.scenario().failures.empty()) note_standalone_time(result);
  close(index, Outcome::kFinished);
}

/// A flow whose path has changed keeps the shorter time.
void FlowRunner::note_standalone_time(FlowResult& result) {
  const auto time = standalone_time(simulation_.network(), key_of(result), result.flow.bytes);
  if (time && (result.standalone_time == Duration(0) || *time < result.standalone_time))
    result.standalone_time = *time;
}

void FlowRunner::note_counters(size_t index, const Running& running) {
  FlowResult& result = flows_[index];
  result.bytes_delivered =
      result.outcome == Outcome::kFinished
          ? result.flow.bytes
          : std::min(result.flow.bytes, engine::Nic::counters(*running.connection.server).bytes_received);
  result.packets_resent = engine::Nic::counters(*running.connection.client).packets_resent;
}

void FlowRunner::close(size_t index, Outcome outcome) {
  const Flow& flow = flows_[index].flow;
  const Running& running = running_.at(index);
  flows_[index].outcome = outcome;
  note_counters(index, running);
  const auto close_end = [this](NodeId host, engine::QueuePair& queue_pair, wire::Key key) {
    Machine& machine = simulation_.machine(host);
    machine.close(queue_pair);
    if (!pattern_.empty()) simulation_.abort_on_failure(machine.nic().deregister_region(key));
  };
  close_end(flow.source, *running.connection.client, running.source_key);
  close_end(flow.destination, *running.connection.server, running.target_key);
  running_.erase(index);
  ++ended_;
  ended_bytes_ += static_cast<double>(flow.bytes);
}

double FlowRunner::progress() const {
  double bytes = ended_bytes_;
  for (const auto& entry : running_) {
    bytes += static_cast<double>(engine::Nic::counters(*entry.second.connection.server).bytes_received);
  }
  return done() || total_bytes_ == 0 ? Workload::progress() : std::min(1.0, bytes / total_bytes_);
}

void FlowRunner::report(Results& results) {
  for (const auto& entry : running_) note_counters(entry.first, entry.second);
  for (FlowResult& result : flows_) {
    // It was waiting for its turn.
    if (result.outcome == Outcome::kNotStarted && result.flow.start < results.end_time)
      result.outcome = Outcome::kStopped;
    if (result.outcome != Outcome::kStopped && result.outcome != Outcome::kRetriesExceeded) continue;
    if (const auto obstacle = simulation_.obstacle(key_of(result), result.flow.priority)) {
      result.outcome = *obstacle;
    } else if (result.outcome == Outcome::kStopped && !simulation_.reached_stop_time()) {
      result.outcome = Outcome::kStalled;
    }
  }
  if (!warning_.empty()) results.warnings.push_back(warning_);
  if (results.flows.empty()) return results.flows.swap(flows_);
  results.flows.insert(results.flows.end(), flows_.begin(), flows_.end());
}

}  // namespace verbena::sim
