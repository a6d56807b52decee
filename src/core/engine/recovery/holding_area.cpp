#include "core/engine/recovery/holding_area.hpp"

#include <cstring>

namespace verbena::engine {

HeldPacket::HeldPacket(const wire::Packet& packet, std::pmr::memory_resource* memory)
    : packet_(packet), bytes_(packet.payload != nullptr ? packet.length : 0, memory) {
  if (!bytes_.empty()) std::memcpy(bytes_.data(), packet.payload, bytes_.size());
  packet_.payload = bytes_.empty() ? nullptr : bytes_.data();
  packet_.telemetry = nullptr;
}

void HoldingArea::put(const void* owner, uint64_t place, const wire::Packet& packet) {
  room_ -= cost(packet);
  packets_.try_emplace({owner, place}, packet, &memory_);
}

std::optional<HeldPacket> HoldingArea::take(const void* owner, uint64_t place) {
  auto node = packets_.extract({owner, place});
  if (!node) return std::nullopt;
  room_ += cost(node.mapped().packet());
  return std::move(node.mapped());
}

}  // namespace verbena::engine
