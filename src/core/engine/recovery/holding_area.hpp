#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/wire/packet.hpp"

namespace verbena::engine {

/// A packet with its own copy of the payload.
class HeldPacket {
 public:
  HeldPacket(const wire::Packet& packet, std::pmr::memory_resource* memory);
  const wire::Packet& packet() const { return packet_; }

 private:
  wire::Packet packet_;
  std::pmr::vector<std::byte> bytes_;
};

/// The bounded host memory in which out-of-order packets wait, indexed by owner and place in its stream.
class HoldingArea {
 public:
  explicit HoldingArea(uint64_t capacity_bytes) : room_(capacity_bytes) {}

  /// For other records that last only while packets are missing.
  std::pmr::memory_resource* memory() { return &memory_; }
  bool has_room(const wire::Packet& packet) const { return cost(packet) <= room_; }
  /// There must be room, and nothing in that place.
  void put(const void* owner, uint64_t place, const wire::Packet& packet);
  std::optional<HeldPacket> take(const void* owner, uint64_t place);

 private:
  using Place = std::pair<const void*, uint64_t>;
  struct PlaceHash {
    size_t operator()(const Place& place) const {
      return std::hash<const void*>()(place.first) * 31 + place.second;
    }
  };

  static uint64_t cost(const wire::Packet& packet) { return sizeof(HeldPacket) + packet.length; }

  uint64_t room_;
  // Freed memory stays in the pool, so a path that keeps losing packets does not keep allocating.
  std::pmr::unsynchronized_pool_resource memory_{{.largest_required_pool_block = 16 << 10}};
  std::pmr::unordered_map<Place, HeldPacket, PlaceHash> packets_{&memory_};
};

}  // namespace verbena::engine
