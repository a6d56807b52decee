// The workload that runs a scenario's programs: who has the turn, and when the run ends.
#include <sys/wait.h>

#include <map>

#include "core/base/units.hpp"
#include "hosted/runner/child.hpp"
#include "hosted/runner/instances.hpp"
#include "hosted/runner/launcher.hpp"
#include "hosted/runner/station.hpp"
#include "sim/workloads/simulation.hpp"

namespace verbena::hosted {
namespace {

using End = sim::ProgramResult::End;

/// Waiting that costs nothing may go on beyond the idle limit.
constexpr uint64_t kFruitlessCallsOfStall = 5000;
constexpr size_t kMostNamed = 6;
/// Of Random, far from those that the simulator gives out.
constexpr uint64_t kFirstProgramStream = uint64_t{1} << 32;

/// In the trace they are numbered on from the flows.
void add_queue_pairs(const Egress& egress, sim::Results& results) {
  std::vector<uint32_t> flows;
  for (const sim::QueuePairResult& queue_pair : egress.queue_pairs()) {
    flows.push_back(results.flows.size() + results.queue_pairs.size());
    if (queue_pair.number != raw(wire::kManagementQp)) results.queue_pairs.push_back(queue_pair);
  }
  for (const sim::FlowSample& sample : egress.samples())
    results.flow_trace.emplace_back(sample).flow = flows[sample.flow];
}

class Runner final : public sim::Workload {
 public:
  Runner(sim::Simulation& simulation, RunOptions options)
      : simulation_(simulation),
        settings_(simulation.scenario().programs.settings),
        options_(std::move(options)) {}

  Result<> start(sim::Cluster& cluster) override;
  bool done() const override { return awaited_ == 0; }
  bool ends_run() const override { return is_over_; }
  bool keeps_to_each_host() const override { return true; }
  void report(sim::Results& results) override;

 private:
  Exchange& exchange() const { return launcher_.exchange(); }
  ProcessEntry& entry(uint32_t process) const { return exchange().processes()[process]; }
  Station& station(sim::NodeId host);

  void add_first_process(uint32_t instance);
  bool take_turn(uint32_t process);
  Result<Request> run_process(uint32_t process);
  void spread_news(uint32_t from);
  void bury(uint32_t process);
  void check_for_stall(Picoseconds now);
  void give_up(std::string_view cause, bool is_failure);
  void end_run();

  sim::Simulation& simulation_;
  const sim::ProgramSettings& settings_;
  RunOptions options_;
  Launcher launcher_;
  std::vector<Instance> instances_;
  std::map<sim::NodeId, Station> stations_;
  std::map<uint32_t, Child> children_;  ///< By process, while it lives.
  uint32_t known_processes_ = 0;
  size_t awaited_ = 0;  ///< The instances that are no servers and have not ended.
  bool is_over_ = false;
  std::vector<std::string> warnings_;
};

Result<> Runner::start(sim::Cluster& cluster) {
  if (auto opened = launcher_.open(cluster.scenario(), options_.installation); !opened) return opened;
  if (const auto fixed = check_fixed_addresses(); !fixed)
    warnings_.push_back(fmt::format("For programs, {}.", fixed.error().message));
  instances_ = list_instances(cluster.scenario(),
                              options_.outputs.empty() ? launcher_.folder() / "programs" : options_.outputs);
  for (uint32_t instance = 0; instance < instances_.size(); ++instance) {
    if (!instances_[instance].program->server) ++awaited_;
    add_first_process(instance);
  }
  known_processes_ = exchange().process_count;
  return {};
}

void Runner::add_first_process(uint32_t instance) {
  const sim::ProgramResult& result = instances_[instance].result;
  const Picoseconds start = sim::to_picoseconds(result.start_time);
  new (&entry(instance))
      ProcessEntry{.instance = instance,
                   .host = result.host,
                   .random = Random(simulation_.scenario().seed, kFirstProgramStream + instance),
                   .now = start,
                   .next = start};
  ++exchange().process_count;
  exchange().note_progress(start);
  station(result.host).admit(instance);
}

Station& Runner::station(sim::NodeId host) {
  if (const auto found = stations_.find(host); found != stations_.end()) return found->second;
  return stations_
      .try_emplace(host, simulation_.host(host), simulation_.host_context(), exchange(),
                   [this](uint32_t process) { return take_turn(process); })
      .first->second;
}

bool Runner::take_turn(uint32_t process) {
  if (is_over_) return false;
  ProcessEntry& own = entry(process);
  Instance& instance = instances_[own.instance];
  const sim::NodeId host = own.host;
  exchange().running = process;
  exchange().changed_at = kEndOfTime;
  ++exchange().fruitless_calls;

  const Result<Request> request = run_process(process);
  station(host).collect_departures(instance.result.entry);
  if (options_.is_interrupted()) {
    end_run();
  } else if (!request || *request == Request::kFail) {
    instance.result.failed = true;
    warnings_.push_back(fmt::format("At {}, {} {}.", format_duration(sim::to_duration(own.now)),
                                    describe(instance, own),
                                    request ? exchange().failure.data() : request.error().message));
    end_run();
  } else if (*request == Request::kExit) {
    own.ended = true;
    exchange().changed_at = std::min(exchange().changed_at, own.now);
  }
  if (own.host != host) {
    station(host).dismiss(process);
    station(own.host).admit(process);
  }
  spread_news(process);
  check_for_stall(own.now);
  return !is_over_;
}

Result<Request> Runner::run_process(uint32_t process) {
  ProcessEntry& own = entry(process);
  Instance& instance = instances_[own.instance];
  if (own.real_id != 0) {
    give_turn(own);
  } else {
    const auto started = launcher_.start(instance.result.command, instance.output);
    if (!started) return fail("was not started: {}", started.error().message);
    children_.try_emplace(process, own.real_id = *started);
    instance.result.end = End::kStopped;
  }
  for (const Child& child = children_.at(process);; give_turn(own)) {
    auto request = child.wait_for_turn(exchange(), settings_.compute_limit, options_.is_interrupted);
    if (!request || *request <= Request::kFail) return request;
    if (DeviceRequest& asked = exchange().adapter.request; *request == Request::kFindIncarnation) {
      asked.result = station(sim::node_of(asked.path.destination)).slots().incarnation(asked.number);
    } else {
      station(own.host).answer(*request, *instance.program);
    }
  }
}

void Runner::spread_news(uint32_t from) {
  for (; known_processes_ < exchange().process_count; ++known_processes_) {
    const ProcessEntry& child = entry(known_processes_);
    if (child.ended) continue;
    children_.try_emplace(known_processes_, child.real_id);
    station(child.host).admit(known_processes_);
  }
  const Picoseconds changed_at = exchange().changed_at;
  if (changed_at == kEndOfTime) return;
  for (auto child = children_.begin(); child != children_.end();) {
    const uint32_t process = child++->first;
    if (!entry(process).ended) continue;
    entry(process).now = std::max(entry(process).now, changed_at);
    bury(process);
  }
  for (const auto& child : children_) {
    ProcessEntry& other = entry(child.first);
    if (!other.signalled && (child.first == from || !other.watches_others)) continue;
    other.look_at = std::min(other.look_at, changed_at + sim::to_picoseconds(settings_.costs.socket));
    other.next = std::min(other.next, other.look_at);
    station(other.host).wake_at(other.next);
  }
}

void Runner::bury(uint32_t process) {
  const ProcessEntry& own = entry(process);
  const int status = children_.at(process).wait_for_end();
  children_.erase(process);
  station(own.host).dismiss(process);
  if (own.parent != kNoProcess) {
    entry(own.parent).signalled = true;
    return;
  }
  Instance& instance = instances_[own.instance];
  exchange().note_progress(own.now);
  if (auto failure = record_end(instance, own, status)) warnings_.push_back(std::move(*failure));
  const bool was_last = !instance.program->server && --awaited_ == 0;
  if (was_last || instance.result.end == End::kKilled) end_run();
}

void Runner::check_for_stall(Picoseconds now) {
  const Exchange& shared = exchange();
  if (is_over_ || awaited_ == 0 || shared.fruitless_calls < kFruitlessCallsOfStall) return;
  if (now <= shared.progress_at + shared.longest_sleep + sim::to_picoseconds(settings_.idle_limit)) return;
  give_up(fmt::format("No program has moved any data since {}, which is longer than programs.idle_limit",
                      format_duration(sim::to_duration(shared.progress_at))),
          true);
  end_run();
}

/// Names what each program that the run waits for is doing, by the most telling of its processes.
void Runner::give_up(std::string_view cause, bool is_failure) {
  std::map<uint32_t, const ProcessEntry*> telling;
  for (const auto& child : children_) {
    const ProcessEntry& process = entry(child.first);
    if (instances_[process.instance].program->server ||
        instances_[process.instance].result.end != End::kStopped)
      continue;
    const auto weight = [](const ProcessEntry& one) {
      return one.wait == Wait::kChild ? -1 : static_cast<int>(one.wait);
    };
    const ProcessEntry*& best = telling[process.instance];
    if (best == nullptr || weight(process) > weight(*best)) best = &process;
  }
  std::string text(cause);
  size_t named = 0;
  for (const auto& [instance, process] : telling) {
    instances_[instance].result.failed = is_failure;
    if (named++ < kMostNamed)
      text += fmt::format("{} {} {}", named == 1 ? ":" : ";", describe(instances_[instance], *process),
                          describe(process->wait));
  }
  warnings_.push_back(text + (named > kMostNamed ? fmt::format("; and {} more.", named - kMostNamed) : "."));
}

void Runner::end_run() {
  is_over_ = true;
  // The simulation asks its workloads after each action.
  simulation_.at(simulation_.now(), [] {});
}

void Runner::report(sim::Results& results) {
  if (options_.is_interrupted()) {
    results.partial = true;
  } else if (!is_over_ && awaited_ != 0) {
    const bool was_stopped = simulation_.reached_stop_time() && simulation_.scenario().stop_time;
    give_up(
        was_stopped ? "The stop time came before these programs had ended" : "The programs are in a deadlock",
        !was_stopped);
  }
  for (const auto& child : children_) station(entry(child.first).host).dismiss(child.first);
  children_.clear();
  // Those whose parents ended without waiting for them have become the simulator's own.
  for (const ProcessEntry& process : std::span(exchange().processes(), exchange().process_count)) {
    if (process.parent != kNoProcess) waitpid(process.real_id, nullptr, WNOHANG);
  }
  for (const ProcessEntry& process : std::span(exchange().processes(), exchange().process_count)) {
    if (!process.counts_while_waiting) continue;
    warnings_.push_back(
        fmt::format("A loop of {} counts while it waits, and its count differs from run to run.",
                    describe(instances_[process.instance], process)));
    break;
  }
  for (Instance& instance : instances_) {
    if (instance.result.end == End::kStopped) instance.result.end_time = results.end_time;
    if (instance.result.end != End::kNotStarted) instance.result.output = last_output(instance);
    results.programs.push_back(std::move(instance.result));
  }
  const auto failed = std::ranges::count_if(results.programs, &sim::ProgramResult::failed);
  results.metrics.push_back({"programs", static_cast<double>(results.programs.size())});
  results.metrics.push_back({"programs_failed", static_cast<double>(failed)});
  for (const auto& [host, one] : stations_) {
    sim::sum_counters(results.engine, one.counters());
    add_queue_pairs(one.egress(), results);
  }
  std::ranges::stable_sort(results.flow_trace, {}, &sim::FlowSample::time);
  results.warnings.insert(results.warnings.end(), warnings_.begin(), warnings_.end());
}

}  // namespace

Result<> enable_programs(sim::Scenario& scenario, const RunOptions& options) {
  if (scenario.programs.entries.empty()) return {};
  scenario.programs.make_runner = [options](sim::Simulation& simulation) {
    return std::make_unique<Runner>(simulation, options);
  };
  return check_machine(options.installation).and_then([&] { return prepare_output_folder(options.outputs); });
}

}  // namespace verbena::hosted
