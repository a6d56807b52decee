#include "core/engine/queue_pair_table.hpp"

#include "core/engine/queue_pair.hpp"

namespace verbena::engine {

QueuePairTable::QueuePairTable(uint32_t first, uint32_t count) : first_(first), count_(count) {}
QueuePairTable::~QueuePairTable() = default;

std::vector<QueuePair*> QueuePairTable::all() const {
  std::vector<QueuePair*> live;
  for (const auto& slot : slots_) {
    if (slot) live.push_back(slot.get());
  }
  return live;
}

std::optional<Qpn> QueuePairTable::take_number() {
  // A number rests for this many closings, so that packets for its last owner die out first.
  constexpr size_t kRest = 4096;
  if (free_.size() < kRest && slots_.size() < count_) {
    slots_.emplace_back();
    return Qpn(first_ + slots_.size() - 1);
  }
  if (free_.empty()) return std::nullopt;
  const Qpn number = free_.front();
  free_.pop_front();
  return number;
}

QueuePair* QueuePairTable::add(std::unique_ptr<QueuePair> queue_pair) {
  auto& slot = slots_[wire::raw(queue_pair->number) - first_];
  slot = std::move(queue_pair);
  return slot.get();
}

void QueuePairTable::remove(Qpn number) {
  slots_[wire::raw(number) - first_].reset();
  free_.push_back(number);
}

}  // namespace verbena::engine
