#pragma once

#include <cstdint>
#include <vector>

#include "core/base/result.hpp"
#include "sim/model/schedule.hpp"

// The algorithms of collective operations, each as a list of rounds.
namespace verbena::sim {

struct CollectiveCall {
  enum class Operation : uint8_t { kAllReduce, kAllGather, kReduceScatter, kAllToAll, kBroadcast };
  enum class Algorithm : uint8_t { kRing, kTree, kHalvingDoubling, kDirect, kMulticast };

  Operation operation = Operation::kAllReduce;
  Algorithm algorithm = Algorithm::kRing;
  Rank ranks = 2;
  uint64_t bytes = 0;        ///< Of the whole vector.
  uint64_t chunk_bytes = 0;  ///< Of a broadcast along a ring. 0: chosen from `bytes`.
};

/// Who sends what to whom. Ranks count within the group, whose root is 0.
struct Round {
  enum class Pattern : uint8_t {
    kShift,      ///< Each rank, to the one `distance` further round the ring.
    kExchange,   ///< Each rank, to the one whose number differs in the bit `distance`.
    kToAll,      ///< Each rank, to each other.
    kToParent,   ///< In a binomial tree, each child that is `distance` from its parent.
    kToChild,    ///< The reverse.
    kFromRoot,   ///< To each other rank.
    kMulticast,  ///< The same with one message.
    kChain,      ///< Each rank but the last, to the next, what it has received in this same round.
  };

  Rank ranks = 0;
  Pattern pattern = Pattern::kShift;
  Rank distance = 1;
  uint64_t bytes = 0;
  bool for_each_in_subtree = false;  ///< The bytes count once for the child and once for each rank below it.

  uint32_t sends(Rank rank) const;
  uint32_t arrivals(Rank rank) const;
  /// Of all ranks together.
  uint64_t messages() const;
  /// Of the rank's send with this index.
  Rank peer(Rank rank, uint32_t index) const;
  uint64_t message_bytes(Rank rank) const;
};

/// Fails if the operation has no such algorithm.
Result<std::vector<Round>> rounds_of(const CollectiveCall& call);

}  // namespace verbena::sim
