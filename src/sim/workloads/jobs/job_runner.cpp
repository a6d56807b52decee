// Unfolds a job's schedule as it runs.

#include <algorithm>
#include <unordered_map>

#include "sim/workloads/jobs/matcher.hpp"
#include "sim/workloads/jobs/message_log.hpp"
#include "sim/workloads/patterns.hpp"
#include "sim/workloads/simulation.hpp"

namespace verbena::sim {
namespace {

class JobRunner final : public Workload, private Communicator::Listener {
 public:
  JobRunner(Simulation& simulation, uint32_t index, const Job& job)
      : simulation_(simulation),
        index_(index),
        job_(job),
        schedule_(*job.schedule),
        communicator_(simulation.cluster_of(index), schedule_,
                      hosts_or_all(simulation.scenario().topology, job.hosts), job.priority, *this),
        log_(simulation),
        end_(job.start) {}

  Result<> start(Cluster& cluster) override {
    if (job_.always_lists_flows || schedule_.extent().messages <= kMaxListedMessages) list_messages();
    cluster.at(Time(job_.start), [this] {
      for (const OperationId id : schedule_.roots()) ready_.push_back(id);
      --under_way_;
      settle();
    });
    return communicator_.open();
  }

  bool done() const override { return under_way_ == 0; }
  bool keeps_to_each_host() const override { return schedule_.extent().local_edges; }
  double progress() const override {
    return done() ? 1
                  : static_cast<double>(finished_) / static_cast<double>(schedule_.extent().operations + 1);
  }

  void report(Results& results) override {
    log_.report(communicator_.unfinished(), results);
    if (finished_ != schedule_.extent().operations) {
      results.warnings.push_back(
          fmt::format("The job of traffic {} did not finish: {}.", index_ + 1, why_unfinished()));
      if (!first_failure_ && !done() && simulation_.reached_stop_time()) return;
      const auto count = std::ranges::find(results.metrics, "jobs_failed", &Metric::name);
      ++(count != results.metrics.end() ? *count : results.metrics.emplace_back(Metric{"jobs_failed"})).value;
      return;
    }
    const Duration time = end_ - Time(job_.start);
    results.metrics.push_back({"job_time_us", static_cast<double>(time.count()) / 1000});
    for (Metric& metric : schedule_.metrics(time)) results.metrics.push_back(std::move(metric));
  }

 private:
  using enum Operation::Kind;

  void list_messages() {
    schedule_.for_each_send([this](OperationId id) {
      const Operation send = schedule_.operation(id);
      if (send.members != 0 || send.peer == send.rank) return;
      log_.list(id,
                {communicator_.host(send.rank), communicator_.host(send.peer), send.bytes,
                 job_.start + send.earliest, job_.priority},
                index_);
    });
  }

  void reach(OperationId id, Milestone milestone) {
    for (uint64_t index = 0; const auto next = schedule_.successor(id, milestone, index); ++index)
      fire(*next);
  }

  void fire(OperationId id) {
    auto waiting = missing_edges_.find(id);
    if (waiting == missing_edges_.end()) {
      const uint64_t edges = schedule_.edges_into(id);
      if (edges == 1 || schedule_.operation(id).kind == kRelease) return ready_.push_back(id);
      waiting = missing_edges_.emplace(id, edges).first;
    }
    if (--waiting->second != 0) return;
    missing_edges_.erase(waiting);
    ready_.push_back(id);
  }

  /// Starts all that is ready. Computations come last, so that they hold up no message of the same instant.
  void settle() {
    if (std::exchange(settling_, true)) return;
    while (!ready_.empty() || !computations_.empty()) {
      Ring<OperationId>& queue = ready_.empty() ? computations_ : ready_;
      const OperationId id = queue.front();
      queue.pop_front();
      if (&queue == &ready_) {
        begin(id, schedule_.operation(id));
      } else {
        compute(id, schedule_.operation(id));
      }
    }
    settling_ = false;
  }

  void begin(OperationId id, const Operation& operation) {
    switch (operation.kind) {
      case kJoin: reach(id, Milestone::kStarted); return reach(id, Milestone::kDone);
      case kRelease:
        if (const auto next = schedule_.successor(id, Milestone::kDone, released_[id]++)) fire(*next);
        return;
      case kCompute: return computations_.push_back(id);
      case kSend:
        return at(operation, std::max(cpu_free(operation), Time(job_.start + operation.earliest)),
                  [this, id, operation] { send(id, operation); });
      case kReceive:
        reach(id, Milestone::kStarted);
        if (matcher_.post(id, operation)) finish_receive(id);
    }
  }

  static uint64_t cpu_of(const Operation& operation) {
    return uint64_t{operation.rank} << 32 | operation.cpu;
  }
  Time cpu_free(const Operation& operation) const {
    const auto found = cpu_free_.find(cpu_of(operation));
    return found == cpu_free_.end() ? Time() : found->second;
  }

  template <typename Action>
  void at(const Operation& operation, Time time, Action action) {
    if (time <= simulation_.now()) return action();
    ++under_way_;
    simulation_.at_host(communicator_.host(operation.rank), time, [this, action] {
      --under_way_;
      action();
      settle();
    });
  }

  void compute(OperationId id, const Operation& operation) {
    const Time from = std::max(simulation_.now(), cpu_free(operation));
    const Time until = std::min(from + operation.duration, Time(kMaxTime));
    if (until != from) cpu_free_[cpu_of(operation)] = until;
    at(operation, from, [this, id] { reach(id, Milestone::kStarted); });
    at(operation, until, [this, id] { finish_here(id); });
  }

  void finish_receive(OperationId id) {
    const Operation receive = schedule_.operation(id);
    at(receive, cpu_free(receive), [this, id] { finish_here(id); });
  }

  void finish_here(OperationId id) {
    end_ = std::max(end_, simulation_.now());
    ++finished_;
    reach(id, Milestone::kDone);
  }

  void send(OperationId id, const Operation& message) {
    ++under_way_;
    log_.note_start(id);
    reach(id, Milestone::kStarted);
    if (message.peer == message.rank) {
      handle_arrival(id);
      return handle_end(id, Outcome::kFinished, 0);
    }
    if (unplugged(message.rank) || unplugged(message.peer)) return handle_end(id, Outcome::kNoRoute, 0);
    const auto source_port = communicator_.send(id, message);
    if (!source_port) return simulation_.abort(source_port.error());
    log_.note_connection(id, *source_port);
  }

  bool unplugged(Rank rank) {
    return simulation_.network().routes().ports_of(communicator_.host(rank)).empty();
  }

  void handle_arrival(OperationId id) override {
    end_ = std::max(end_, simulation_.now());
    reach(id, Milestone::kArrived);
    if (schedule_.extent().receives) {
      if (const auto receive = matcher_.arrive(schedule_.operation(id))) finish_receive(*receive);
    }
    settle();
  }

  void handle_end(OperationId id, Outcome outcome, uint64_t packets_resent) override {
    --under_way_;
    log_.note_end(id, outcome, packets_resent);
    if (outcome != Outcome::kFinished) {
      if (!first_failure_) first_failure_ = {id, outcome};
      return;
    }
    ++finished_;
    reach(id, Milestone::kDone);
    settle();
  }

  std::string why_unfinished() const {
    if (first_failure_) {
      const Operation send = schedule_.operation(first_failure_->first);
      return fmt::format("a message from host {} to {} {}", communicator_.host(send.rank),
                         communicator_.host(send.peer), describe(first_failure_->second));
    }
    const uint64_t left = schedule_.extent().operations - finished_;
    if (!done()) return fmt::format("the run ended with {} of its operations left", left);
    const auto waiting = matcher_.unmatched();
    if (!waiting) return fmt::format("{} of its operations wait for each other", left);
    const Operation receive = schedule_.operation(*waiting);
    return fmt::format("rank {} waits for a message{}{} that is never sent", receive.rank,
                       receive.peer == Operation::kAnyPeer ? "" : fmt::format(" from rank {}", receive.peer),
                       receive.tag == Operation::kAnyTag ? "" : fmt::format(" with tag {}", receive.tag));
  }

  Simulation& simulation_;
  uint32_t index_;
  const Job& job_;
  const Schedule& schedule_;
  Communicator communicator_;
  MessageLog log_;
  Matcher matcher_;

  std::unordered_map<OperationId, uint64_t> missing_edges_;  ///< Of operations for which some have fired.
  std::unordered_map<OperationId, uint64_t> released_;
  std::unordered_map<uint64_t, Time> cpu_free_;
  Ring<OperationId> ready_;
  Ring<OperationId> computations_;  ///< That are ready.
  bool settling_ = false;
  uint64_t under_way_ = 1;  ///< Messages and timers. The first timer is the job's start.
  uint64_t finished_ = 0;
  Time end_;
  std::optional<std::pair<OperationId, Outcome>> first_failure_;
};

}  // namespace

std::unique_ptr<Workload> make_job(Simulation& simulation, uint32_t index, const Job& job) {
  return std::make_unique<JobRunner>(simulation, index, job);
}

}  // namespace verbena::sim
