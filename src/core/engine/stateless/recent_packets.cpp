#include "core/engine/stateless/recent_packets.hpp"

#include <algorithm>
#include <bit>

#include "core/base/random.hpp"

namespace verbena::engine::stateless {
namespace {

uint32_t chain_of(const wire::stateless::DataHeader& header) {
  return header.incarnation << 1 | static_cast<uint32_t>(header.for_server);
}

}  // namespace

RecentPackets::RecentPackets(uint32_t size) : entries_(std::bit_ceil(std::clamp(size, 4U, 1U << 22))) {}

size_t RecentPackets::slot_of(uint32_t chain, wire::Psn psn) const {
  return (mix(chain) + psn.value()) & (entries_.size() - 1);
}

RecentPackets::Decision RecentPackets::decide(const wire::stateless::DataHeader& header,
                                              wire::Psn psn) const {
  const uint32_t chain = chain_of(header);
  const Entry& own = entries_[slot_of(chain, psn)];
  const bool known = own.is(chain, psn);
  if (known) {
    const auto newer = static_cast<int16_t>(header.round - own.round);
    if (newer < 0) return {Action::kIgnore};
    if (newer == 0) return {Action::kRepeat};
  } else if (own.forgotten > header.ticket) {
    return {Action::kRetry};
  }

  uint64_t after = header.after;
  if (!header.head) {
    const Entry& before = entries_[slot_of(chain, psn - 1)];
    if (!before.is(chain, psn - 1) || before.round != header.round) return {Action::kRetry};
    after = before.last_put;
  }
  // A put that was forgotten runs again, and so must all that followed it: they may cover the same bytes.
  return {known && own.last_put > after ? Action::kRepeat : Action::kRun, after};
}

uint64_t RecentPackets::accept(const wire::stateless::DataHeader& header, wire::Psn psn, Decision decision,
                               bool is_put) {
  const uint32_t chain = chain_of(header);
  Entry& own = entries_[slot_of(chain, psn)];
  if (!own.is(chain, psn)) {
    own = {.forgotten = own.accepted, .chain = chain, .psn = psn};
  } else if (own.round == header.round) {
    return own.last_put;
  }
  own.accepted = tick();
  own.round = header.round;
  if (decision.action == Action::kRun) own.last_put = is_put ? clock_ : decision.after;
  return own.last_put;
}

}  // namespace verbena::engine::stateless
