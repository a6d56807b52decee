#include "hosted/runner/slots.hpp"

#include "core/wire/steering.hpp"

namespace verbena::hosted {

std::optional<uint32_t> Slots::take() {
  constexpr uint32_t kSlots = kLastSlot - kFirstSlot + 1;
  while (incarnations_.size() < kSlots) {
    const uint32_t slot = kFirstSlot + taken_++ % kSlots;
    if (incarnations_.emplace(slot, taken_).second) return slot;
  }
  return std::nullopt;
}

void Slots::give_back(uint32_t slot) {
  incarnations_.erase(slot);
  std::erase_if(services_, [&](const auto& claim) { return claim.second == slot; });
}

std::optional<uint64_t> Slots::incarnation(uint32_t slot) const {
  const auto found = slot == 0 ? incarnations_.begin() : incarnations_.find(slot);
  return found != incarnations_.end() ? std::optional(found->second) : std::nullopt;
}

bool Slots::is_for(uint32_t slot, const wire::Packet& packet) const {
  if (packet.destination_qp != wire::kManagementQp) return raw(packet.destination_qp) >> kSlotShift == slot;
  if (packet.length != wire::kMadBytes || packet.payload == nullptr) return false;
  const wire::Addressee addressee = wire::addressee_of(packet.payload);
  if (!addressee.service) return addressee.slot == 0 || addressee.slot == slot;
  // If nobody has claimed the service, anybody can refuse.
  const auto owner = services_.find(*addressee.service);
  return slot == (owner != services_.end() ? owner->second : incarnations_.begin()->first);
}

}  // namespace verbena::hosted
