#include "sim/workloads/jobs/matcher.hpp"

namespace verbena::sim {

std::array<Matcher::Pattern, 4> Matcher::patterns_for(const Pattern& exact) {
  return {{exact,
           {exact.receiver, Operation::kAnyPeer, exact.tag},
           {exact.receiver, exact.sender, Operation::kAnyTag},
           {exact.receiver, Operation::kAnyPeer, Operation::kAnyTag}}};
}

template <typename Value>
auto Matcher::oldest(Queues<Value>& queues, const Pattern& pattern) {
  const auto found = queues.lower_bound({pattern, 0});
  return found != queues.end() && found->first.first == pattern ? found : queues.end();
}

bool Matcher::post(OperationId id, const Operation& receive) {
  const Pattern wanted{receive.rank, receive.peer, receive.tag};
  const auto message = oldest(unexpected_, wanted);
  if (message == unexpected_.end()) {
    posted_.emplace(std::pair(wanted, sequence_++), id);
    return false;
  }
  const uint64_t age = message->first.second;
  for (const Pattern& pattern : patterns_for(message->second)) unexpected_.erase({pattern, age});
  return true;
}

std::optional<OperationId> Matcher::arrive(const Operation& send) {
  const Pattern exact{send.peer, send.rank, send.tag};
  auto best = posted_.end();
  for (const Pattern& pattern : patterns_for(exact)) {
    const auto receive = oldest(posted_, pattern);
    if (receive != posted_.end() && (best == posted_.end() || receive->first.second < best->first.second))
      best = receive;
  }
  if (best != posted_.end()) return posted_.extract(best).mapped();
  for (const Pattern& pattern : patterns_for(exact))
    unexpected_.emplace(std::pair(pattern, sequence_), exact);
  ++sequence_;
  return std::nullopt;
}

std::optional<OperationId> Matcher::unmatched() const {
  return posted_.empty() ? std::nullopt : std::optional(posted_.begin()->second);
}

}  // namespace verbena::sim
