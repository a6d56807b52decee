#include "sim/workloads/jobs/collective.hpp"

#include <algorithm>
#include <map>

namespace verbena::sim {
namespace {

/// Each rank takes steps, one after another. An iteration's step 0 computes, and its step i + 1 starts the
/// sends of round i.
///
///   step --> next step            send --arrived--> the peer's next step (in a chain, its same step)
///     '----> its sends            send --done-----> the rank's next iteration (down a tree, its next step)
class CollectiveSchedule final : public Schedule {
 public:
  CollectiveSchedule(CollectiveJob job, std::vector<Round> rounds)
      : job_(std::move(job)), rounds_(std::move(rounds)), steps_(rounds_.size() + 1) {
    measure();
  }

  const Extent& extent() const override { return extent_; }

  Operation operation(OperationId id) const override {
    const Place at = place_of(id);
    if (at.step % steps_ == 0)
      return {.kind = Operation::Kind::kCompute, .rank = at.rank, .duration = job_.compute};
    if (!at.send) return {.kind = Operation::Kind::kJoin, .rank = at.rank};
    const Round& round = round_at(at.step);
    return {.kind = Operation::Kind::kSend,
            .rank = at.rank,
            .peer = peer_of(round, at),
            .members = round.pattern == Round::Pattern::kMulticast ? round.ranks - 1 : 0,
            .bytes = round.message_bytes(member(at.rank))};
  }

  uint64_t edges_into(OperationId id) const override {
    const Place at = place_of(id);
    if (at.send) return 1;
    if (at.step == 0) return 0;
    const Rank rank = member(at.rank);
    uint64_t edges = 1;
    if (at.step % steps_ == 0) {
      for (const Round& round : rounds_) edges += blocks(round) ? 0 : round.sends(rank);
    } else if (const Round& round = round_at(at.step); forwards(round)) {
      edges += round.arrivals(rank);
    }
    if (at.step % steps_ == 1) return edges;
    const Round& before = round_at(at.step - 1);
    return edges + (forwards(before) ? 0 : before.arrivals(rank)) + (blocks(before) ? before.sends(rank) : 0);
  }

  std::optional<OperationId> successor(OperationId id, Milestone milestone, uint64_t index) const override {
    if (milestone == Milestone::kStarted) return std::nullopt;
    const Place at = place_of(id);
    if (!at.send) {
      const uint32_t sends = at.step % steps_ == 0 ? 0 : round_at(at.step).sends(member(at.rank));
      if (index < sends) return id + 1 + index;
      return index == sends ? id_of(at.step + 1, at.rank) : std::nullopt;
    }
    const Round& round = round_at(at.step);
    if (milestone == Milestone::kDone) {
      const uint64_t next = blocks(round) ? at.step + 1 : (at.step / steps_ + 1) * steps_;
      return index == 0 ? id_of(next, at.rank) : std::nullopt;
    }
    if (index >= (round.pattern == Round::Pattern::kMulticast ? round.ranks - 1 : 1)) return std::nullopt;
    return id_of(forwards(round) ? at.step : at.step + 1, peer_of(round, at) + index);
  }

  std::vector<OperationId> roots() const override {
    std::vector<OperationId> roots;
    for (Rank rank = 0; rank < extent_.ranks; ++rank) roots.push_back(encode(0, rank));
    return roots;
  }

  void for_each_send(const std::function<void(OperationId)>& visit) const override {
    for (uint64_t step = 0; step < steps_ * job_.iterations; ++step) {
      for (Rank rank = 0; step % steps_ != 0 && rank < extent_.ranks; ++rank) {
        const uint32_t sends = round_at(step).sends(member(rank));
        for (uint32_t send = 1; send <= sends; ++send) visit(encode(step, rank) + send);
      }
    }
  }

  /// The bus bandwidth is that of nccl-tests: what each link must carry with the best algorithm, over the
  /// time.
  std::vector<Metric> metrics(Duration job_time) const override {
    using enum CollectiveCall::Operation;
    const CollectiveCall& call = job_.call;
    const double nanoseconds =
        static_cast<double>(job_time.count()) / job_.iterations - static_cast<double>(job_.compute.count());
    const double passes = call.operation == kAllReduce ? 2 : 1;
    const double share = call.operation == kBroadcast ? 1 : (call.ranks - 1.0) / call.ranks;
    return {{job_.metric_prefix + "_time_us", nanoseconds / 1000},
            {job_.metric_prefix + "_bus_gbps",
             8 * passes * share * static_cast<double>(call.bytes) / nanoseconds}};
  }

 private:
  /// An id is | step:32 | rank:16 | send:16 |, where a send counts from 1, and 0 is the step itself.
  struct Place {
    uint64_t step;
    Rank rank;
    uint32_t send;
  };
  /// Of its last acknowledgement. A ring seldom gets that far, and deeper queues cost memory on every host.
  static constexpr uint64_t kMostStepsAhead = 16;
  static_assert(kMaxNodes <= 1 << 16);

  static Place place_of(OperationId id) {
    return {id >> 32, static_cast<uint16_t>(id >> 16), static_cast<uint16_t>(id)};
  }
  static OperationId encode(uint64_t step, Rank rank) { return step << 32 | uint64_t{rank} << 16; }
  std::optional<OperationId> id_of(uint64_t step, Rank rank) const {
    return step < steps_ * job_.iterations ? std::optional(encode(step, rank)) : std::nullopt;
  }

  /// A parent serves its children one after another. At once, the largest subtree would start last.
  static bool blocks(const Round& round) { return round.pattern == Round::Pattern::kToChild; }
  static bool forwards(const Round& round) { return round.pattern == Round::Pattern::kChain; }
  const Round& round_at(uint64_t step) const { return rounds_[step % steps_ - 1]; }
  Rank member(Rank rank) const { return rank % job_.call.ranks; }
  Rank peer_of(const Round& round, const Place& at) const {
    return at.rank - member(at.rank) + round.peer(member(at.rank), at.send - 1);
  }

  void measure() {
    // Rounds of one pattern and distance use the same connections.
    std::map<std::pair<Round::Pattern, Rank>, uint64_t> uses;
    for (const Round& round : rounds_) {
      const uint64_t messages = round.messages() * job_.groups;
      const uint64_t use = ++uses[{round.pattern, round.distance}];
      if (use == 1) extent_.connections += messages;
      extent_.messages += messages * job_.iterations;
      extent_.most_on_a_connection =
          std::max(extent_.most_on_a_connection, forwards(round) ? use : std::min(use + 1, kMostStepsAhead));
      const Rank first_sender = round.pattern == Round::Pattern::kToParent ? round.distance : 0;
      extent_.largest_message = std::max(extent_.largest_message, round.message_bytes(first_sender));
      extent_.multicasts |= round.pattern == Round::Pattern::kMulticast;
    }
    extent_.ranks = job_.call.ranks * job_.groups;
    extent_.operations = extent_.messages + uint64_t{extent_.ranks} * job_.iterations;
    extent_.local_edges = !extent_.multicasts;
  }

  CollectiveJob job_;
  std::vector<Round> rounds_;
  uint64_t steps_;  ///< Of one iteration.
  Extent extent_;
};

}  // namespace

Result<std::shared_ptr<const Schedule>> make_schedule(const CollectiveJob& job) {
  if (job.call.ranks < 2) return fail("it has too few hosts: {}, and needs 2", job.call.ranks);
  auto rounds = rounds_of(job.call);
  if (!rounds) return failure_of(rounds);
  if (const uint64_t most = UINT32_MAX / (rounds->size() + 1); job.iterations > most) {
    return fail("with {} rounds each, it may have {} iterations", rounds->size(), most);
  }
  return std::make_shared<CollectiveSchedule>(job, std::move(*rounds));
}

}  // namespace verbena::sim
