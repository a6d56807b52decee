#include "nic/verbs/strict/ledger.hpp"

#include "nic/verbs/queue_pair.hpp"

namespace verbena::nic::verbs::strict {
namespace {

using engine::Verb;

const char* name_of(Verb verb) {
  switch (verb) {
    case Verb::kWrite:
    case Verb::kWriteImmediate: return "WRITE";
    case Verb::kRead: return "READ";
    case Verb::kCompareSwap:
    case Verb::kFetchAdd:
    case Verb::kAtomicWrite: return "atomic operation";
    case Verb::kLocalInvalidate: return "invalidation";
    case Verb::kBindWindow: return "bind";
    default: return "SEND";
  }
}

engine::State state_of(const QueuePair& queue_pair) {
  return engine::Nic::query(*queue_pair.transport).state;
}

}  // namespace

os::AddressRange Posted::overlap(os::AddressRange range) const {
  for (const Buffer& buffer : buffers) {
    if (buffer.bytes.overlaps(range)) return buffer.bytes.within(range);
  }
  return {};
}

os::AddressRange Posted::overlap(const Posted& other) const {
  for (const Buffer& buffer : buffers) {
    if (const auto shared = other.overlap(buffer.bytes); !shared.empty()) return shared;
  }
  return {};
}

bool Send::fetches() const {
  return verb == Verb::kRead || verb == Verb::kCompareSwap || verb == Verb::kFetchAdd;
}

std::string Send::describe() const { return fmt::format("the {} with wr_id {}", name_of(verb), id); }

void Receives::add(Receive receive) {
  latest_.push_back(std::move(receive));
  ++posted_;
  if (latest_.size() > 2 * size_t{queue_.capacity()}) latest_.pop_front();
}

bool Ledger::is_sending() const {
  const engine::State state = state_of(queue_pair);
  return state == engine::State::kReadyToSend || state == engine::State::kDrained;
}

bool Ledger::is_receiving() const {
  const engine::State state = state_of(queue_pair);
  return state >= engine::State::kReadyToReceive && state != engine::State::kError;
}

size_t Ledger::finished() const {
  return sends.size() - std::min<size_t>(sends.size(), queue_pair.sends_outstanding());
}

}  // namespace verbena::nic::verbs::strict
