#include "sim/workloads/jobs/rounds.hpp"

#include <algorithm>
#include <bit>

namespace verbena::sim {
namespace {

using Pattern = Round::Pattern;
using Rounds = std::vector<Round>;

constexpr uint64_t kMaxChunks = 65'536;

constexpr uint64_t divide_up(uint64_t total, uint64_t parts) { return (total + parts - 1) / parts; }

Rounds operator+(Rounds first, const Rounds& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The parts from which the algorithms are put together. A block is one rank's share of the vector.
struct Phases {
  Rank ranks;
  uint64_t bytes;
  uint64_t block = divide_up(bytes, ranks);

  Rounds once(Pattern pattern, uint64_t size) const { return {{ranks, pattern, 1, size}}; }
  Rounds ring_pass() const { return Rounds(ranks - 1, {ranks, Pattern::kShift, 1, block}); }

  /// Each rank keeps its own block of what arrives, and passes the rest on.
  Rounds ring_all_to_all() const {
    Rounds rounds;
    for (Rank left = ranks - 1; left > 0; --left) rounds.push_back({ranks, Pattern::kShift, 1, left * block});
    return rounds;
  }

  Rounds chain(uint64_t chunk) const {
    Rounds rounds(divide_up(bytes, chunk), {ranks, Pattern::kChain, 1, chunk});
    rounds.back().bytes = bytes - (rounds.size() - 1) * chunk;
    return rounds;
  }

  Rounds up_the_tree(bool blocks) const {
    Rounds rounds;
    for (Rank distance = 1; distance < ranks; distance *= 2) {
      rounds.push_back({ranks, Pattern::kToParent, distance, blocks ? block : bytes, blocks});
    }
    return rounds;
  }

  Rounds down_the_tree(bool blocks) const {
    Rounds rounds = reversed(up_the_tree(blocks));
    for (Round& round : rounds) round.pattern = Pattern::kToChild;
    return rounds;
  }

  /// Without a power of two there are no pairs, so each rank sends round the ring, as in Bruck's algorithm.
  Pattern pairing() const { return std::has_single_bit(ranks) ? Pattern::kExchange : Pattern::kShift; }

  Rounds doubling() const {
    Rounds rounds;
    for (Rank distance = 1; distance < ranks; distance *= 2) {
      rounds.push_back({ranks, pairing(), distance, std::min(distance, ranks - distance) * block});
    }
    return rounds;
  }

  /// A block moves in each round whose bit is set in the distance that it has to go.
  Rounds doubling_all_to_all() const {
    Rounds rounds = doubling();
    for (Round& round : rounds) {
      const Rank period = 2 * round.distance;
      const Rank rest = ranks % period;
      round.bytes = (ranks / period * round.distance + rest - std::min(rest, round.distance)) * block;
    }
    return rounds;
  }

  static Rounds reversed(Rounds rounds) {
    std::ranges::reverse(rounds);
    return rounds;
  }
};

Result<Rounds> broadcast_rounds(const Phases& phases, const CollectiveCall& call) {
  using enum CollectiveCall::Algorithm;
  switch (call.algorithm) {
    case kTree: return phases.down_the_tree(false);
    case kHalvingDoubling: return phases.down_the_tree(true) + phases.doubling();
    case kDirect: return phases.once(Pattern::kFromRoot, call.bytes);
    case kMulticast: return phases.once(Pattern::kMulticast, call.bytes);
    case kRing: break;
  }
  const uint64_t least = divide_up(call.bytes, kMaxChunks);
  if (call.chunk_bytes == 0) return phases.chain(std::max<uint64_t>(64 << 10, least));
  if (call.chunk_bytes >= least) return phases.chain(call.chunk_bytes);
  return fail("a broadcast may have {} chunks, so this one needs chunks of at least {} bytes", kMaxChunks,
              least);
}

}  // namespace

uint32_t Round::sends(Rank rank) const {
  switch (pattern) {
    case Pattern::kToAll: return ranks - 1;
    case Pattern::kToParent: return rank % (2 * distance) == distance ? 1 : 0;
    case Pattern::kToChild: return rank % (2 * distance) == 0 && rank + distance < ranks ? 1 : 0;
    case Pattern::kFromRoot: return rank == 0 ? ranks - 1 : 0;
    case Pattern::kMulticast: return rank == 0 ? 1 : 0;
    case Pattern::kChain: return rank + 1 < ranks ? 1 : 0;
    default: return 1;
  }
}

uint32_t Round::arrivals(Rank rank) const {
  switch (pattern) {
    case Pattern::kToParent: return Round{ranks, Pattern::kToChild, distance}.sends(rank);
    case Pattern::kToChild: return Round{ranks, Pattern::kToParent, distance}.sends(rank);
    case Pattern::kFromRoot:
    case Pattern::kMulticast:
    case Pattern::kChain: return rank == 0 ? 0 : 1;
    default: return sends(rank);
  }
}

uint64_t Round::messages() const {
  switch (pattern) {
    case Pattern::kToParent:
    case Pattern::kToChild: return divide_up(ranks - distance, uint64_t{2} * distance);
    case Pattern::kFromRoot:
    case Pattern::kMulticast: return sends(0);
    case Pattern::kChain: return ranks - 1;
    default: return uint64_t{ranks} * sends(0);
  }
}

Rank Round::peer(Rank rank, uint32_t index) const {
  if (pattern == Pattern::kExchange) return rank ^ distance;
  if (pattern == Pattern::kToParent) return rank - distance;
  return (rank + distance + index) % ranks;
}

uint64_t Round::message_bytes(Rank rank) const {
  if (!for_each_in_subtree) return bytes;
  const Rank child = pattern == Pattern::kToParent ? rank : rank + distance;
  return bytes * std::min(distance, ranks - child);
}

Result<Rounds> rounds_of(const CollectiveCall& call) {
  using enum CollectiveCall::Operation;
  using enum CollectiveCall::Algorithm;
  const Phases phases{call.ranks, call.bytes};
  if (call.operation == kBroadcast) return broadcast_rounds(phases, call);

  const auto pick = [&](const Rounds& reduce_scatter, const Rounds& all_gather, const Rounds& all_to_all) {
    if (call.operation == kAllReduce) return reduce_scatter + all_gather;
    if (call.operation == kAllToAll) return all_to_all;
    return call.operation == kAllGather ? all_gather : reduce_scatter;
  };
  switch (call.algorithm) {
    case kRing: return pick(phases.ring_pass(), phases.ring_pass(), phases.ring_all_to_all());
    case kHalvingDoubling:
      return pick(Phases::reversed(phases.doubling()), phases.doubling(), phases.doubling_all_to_all());
    case kDirect: {
      const Rounds round = phases.once(Pattern::kToAll, phases.block);
      return pick(round, round, round);
    }
    case kTree:
      if (call.operation == kAllToAll)
        return fail("an all-to-all has no tree; use direct, ring or halving-doubling");
      return phases.up_the_tree(call.operation == kAllGather) +
             phases.down_the_tree(call.operation == kReduceScatter);
    case kMulticast: break;
  }
  return fail("only a broadcast can use multicast");
}

}  // namespace verbena::sim
